//! Reads, filters and writes one file of a batch.

use std::time::{Duration, Instant};

use super::budget::Claim;
use super::origin::Stamp;
use super::turns::Turns;
use super::{Batch, Item, make_folder_of, qc};
use crate::cpu::Cancel;
use crate::error::{Error, Result};
use crate::formats::{self, Held, OpenOptions, SaveOptions};
use crate::pipeline::{Device, Plan, Room, Runner};
use crate::raster::{Header, Noise, Raster, SampleType};

/// A result that would take more as f32 is first rounded to its input's type, even where a narrower one is asked for.
const MOST_UNROUNDED_BYTES: usize = 512 << 20;

#[derive(Debug, Clone, Default)]
pub enum Status {
    #[default]
    Done,
    /// Its output was there.
    Skipped,
    /// The error names the file.
    Failed(Error),
}

/// What became of one input. What was not measured is empty.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub status: Status,
    /// What the user should be told, each with the file's name.
    pub notices: Vec<String>,
    /// The recipe with its intensities in real units. Like the noise, it is there only for a report.
    pub(super) settings: String,
    /// Before and after, in real units.
    pub(super) noise: [Option<f64>; 2],
    /// The channel and the frame that the noise is of.
    pub(super) noise_of: String,
    pub(super) device: String,
    /// Without the waits for other files.
    pub(super) time: Duration,
}

/// What the files of a run share.
pub(super) struct Shared<'a> {
    pub batch: &'a Batch,
    pub turns: Turns<'a>,
    /// For each file.
    pub room: Room,
    pub cancel: &'a Cancel,
}

impl Shared<'_> {
    pub fn process<'a>(&self, item: &Item, claim: impl FnOnce() -> Claim<'a>) -> Outcome {
        let mut outcome = Outcome::default();
        let attempt = self.batch.skips(item).and_then(|skip| {
            if skip {
                self.skip(item).map(|()| Status::Skipped)
            } else {
                self.filter(item, claim(), &mut outcome).map(|()| Status::Done)
            }
        });
        outcome.status = attempt.unwrap_or_else(|error| match error {
            Error::Usage(cause) if !self.batch.is_single() => Status::Failed(Error::file(&item.input, cause)),
            Error::File { .. } | Error::Cancelled | Error::Usage(_) => Status::Failed(error),
            _ => Status::Failed(Error::file(&item.input, error)),
        });
        outcome
    }

    /// Brings along sidecars that are new, and gives an entry to an output from a release that kept none.
    fn skip(&self, item: &Item) -> Result<()> {
        if let Some(origin) = self.batch.origin(item).filter(|origin| !origin.is_known()) {
            origin.write(Stamp::of_input(item), Vec::new(), true)?;
        }
        formats::copy_sidecars(&item.output, &self.batch.save_options(item))
    }

    fn filter(&self, item: &Item, mut claim: Claim, outcome: &mut Outcome) -> Result<()> {
        let (request, start) = (&self.batch.request, Instant::now());
        let notice = |text: &String| item.notice(text);
        let stamp = Stamp::of_input(item);
        let series = item.series.or(request.open.series);
        let keeps_slices = item.slices.as_deref() == Some("dcm");
        // What cannot be read in parts can still be converted to a format that can.
        let scratch = request
            .recipe
            .active()
            .next()
            .is_none()
            .then(|| item.output.ancestors().skip(1).find(|folder| folder.is_dir()));
        let scratch = scratch.map(|folder| folder.map_or(".".into(), Into::into));
        let options =
            OpenOptions { series, keeps_slices, scratch, cancel: self.cancel.clone(), ..request.open.clone() };
        let fits = |header: &Header| {
            self.room.holds(header, &request.recipe, item.mask.is_some(), request.save.sample_type.is_some())
        };
        let held = formats::open_within(&item.input, &options, &fits)?;
        outcome.notices = held.store().header().metadata.notices.iter().map(notice).collect();
        if let Some(number) = item.series.filter(|_| self.batch.is_single()) {
            outcome.notices.push(notice(&format!("series {number} goes to {}", item.output.display())));
        }
        let source = match held {
            Held::Whole(source) if fits(source.header()) || !self.room.holds_parts_of(source.header()) => *source,
            held => {
                claim.settle(self.room.0);
                self.filter_in_parts(item, &held, stamp, outcome)?;
                outcome.time = start.elapsed();
                return Ok(());
            }
        };
        let (plan, save) = self.prepare(item, Plan::new(&request.recipe, &source)?, outcome)?;
        claim.settle(source.header().bytes() + plan.header().bytes());
        if request.report.is_some() {
            outcome.noise[0] = Some(formats::noise_sigma(&source));
        }
        outcome.time = start.elapsed();

        let filter = |runner: &mut Runner| {
            let start = Instant::now();
            let result = runner.run(&plan, &source, self.cancel)?;
            outcome.device = runner.device().to_string();
            outcome.notices.extend(runner.take_notice().iter().map(notice));
            Ok::<_, Error>((start, Some(result)))
        };
        // A mere conversion needs neither a turn nor a copy.
        let (start, result) = if plan.steps().is_empty() {
            outcome.device = Device::Cpu.to_string();
            (Instant::now(), None)
        } else {
            self.turns.take(filter)?
        };

        self.judge(item, &plan, &source, result.as_ref().unwrap_or(&source), outcome)?;
        let result = result.unwrap_or(source);
        claim.settle(result.header().bytes());
        self.make_way(item, stamp, result.header(), &save)?;
        formats::save(&result, &item.output, &save)?;
        outcome.time += start.elapsed();
        Ok(())
    }

    /// Measures the noise that is left, and saves the picture, where those are asked for.
    pub fn judge(
        &self,
        item: &Item,
        plan: &Plan,
        source: &Raster,
        result: &Raster,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let request = &self.batch.request;
        if request.report.is_some() {
            let (group, frame) = formats::typical_plane(source);
            outcome.noise_of = formats::plane_name(source.header(), group, frame);
            let left = plan.keeps_units().then(|| Noise::left(source, result, group, frame));
            outcome.noise[1] = left.map(|left| left * source.header().scale.slope.abs());
        }
        let Some(path) = &item.qc else { return Ok(()) };
        make_folder_of(path)?;
        qc::save(source, result, &request.recipe, path, request.replaces_notes())
    }

    /// Makes the output's folder, and notes what is about to be written there.
    pub fn make_way(&self, item: &Item, stamp: Stamp, result: &Header, save: &SaveOptions) -> Result<()> {
        if !self.batch.is_single() {
            make_folder_of(&item.output)?;
        }
        let Some(origin) = self.batch.origin(item) else { return Ok(()) };
        // Until it is replaced, an output that is right already stays so.
        let is_made = origin.is_known() && origin.difference(stamp).is_none();
        origin.write(stamp, formats::made_sidecars(result, &item.output, save)?, is_made)
    }

    /// Makes the refusals that need no filtering.
    pub fn prepare(&self, item: &Item, mut plan: Plan, outcome: &mut Outcome) -> Result<(Plan, SaveOptions)> {
        let request = &self.batch.request;
        let (own, samples) = (plan.header().sample_type, plan.header().sample_count());
        // Rounding happens once, in the type that is written.
        let unrounded = |wanted: SampleType| wanted.bytes() > own.bytes() || samples <= MOST_UNROUNDED_BYTES / 4;
        if request.save.sample_type.is_some_and(|wanted| wanted != own && unrounded(wanted)) {
            plan = plan.in_f32();
        }
        let mut save =
            SaveOptions { original_type: Some(own), cancel: self.cancel.clone(), ..self.batch.save_options(item) };
        // A run that is killed between the two files of a pair leaves the first in its folder.
        save.force |= request.skip_existing && save.replaces_leftovers;
        formats::check_writable(plan.header(), &item.output, &save)?;
        self.batch.record.iter().try_for_each(|record| record.method.check_files())?;
        outcome.notices.extend(plan.notices().map(|text| item.notice(text)));
        if request.report.is_some() {
            outcome.settings = plan.resolved().to_string();
        }
        Ok((plan, save))
    }
}

impl Item {
    pub(super) fn notice(&self, text: &str) -> String {
        format!("{}: {text}", self.input.display())
    }
}
