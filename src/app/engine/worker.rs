//! The engine's loop: take the newest request, compute a little, draw when there is something new to see.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use super::work::Work;
use super::{Event, Hardware, Inbox, Mailbox, Request};
use crate::cpu::Cancel;
use crate::error::{Error, Result};
use crate::pipeline::{Device, DeviceChoice, Executor};

/// How long a newer request may wait for the visible part to be finished, so that a dragged slider shows whole pictures.
const PATIENCE: Duration = Duration::from_millis(45);

pub struct Worker {
    mailbox: Arc<Mailbox>,
    tell: Box<dyn Fn(Event)>,
    choice: DeviceChoice,
    device_memory: Option<usize>,
    hardware: Hardware,
    request: Option<Request>,
    work: Option<Work>,
}

impl Worker {
    pub fn new(
        mailbox: Arc<Mailbox>,
        tell: Box<dyn Fn(Event)>,
        choice: DeviceChoice,
        device_memory: Option<usize>,
    ) -> Self {
        let hardware = Hardware { device: Device::Cpu, holder: None, starting: true, reason: None };
        Self { mailbox, tell, choice, device_memory, hardware, request: None, work: None }
    }

    pub fn run(mut self) {
        while let Some(mail) = self.wait() {
            let panicked = |_| {
                Err(Error::Failed(
                    "an internal error stopped the work; please report it with the file and recipe".into(),
                ))
            };
            match catch_unwind(AssertUnwindSafe(|| self.turn(mail))).unwrap_or_else(panicked) {
                Ok(()) | Err(Error::Cancelled) => {}
                Err(error) => self.recover(error),
            }
        }
    }

    /// Sleeps until there is mail or work. `None` ends the engine.
    fn wait(&self) -> Option<Inbox> {
        let mut inbox = self.mailbox.lock();
        while !inbox.quit && inbox.request.is_none() && inbox.probe.is_none() && inbox.opened.is_none() {
            let due = match &self.work {
                Some(work) => work.due(&inbox),
                None => self.request.is_some().then(Instant::now),
            };
            let sleep = due.map_or(Duration::from_secs(3600), |due| due.saturating_duration_since(Instant::now()));
            if sleep.is_zero() {
                break;
            }
            inbox = self.mailbox.changed.wait_timeout(inbox, sleep).unwrap_or_else(PoisonError::into_inner).0;
        }
        self.mailbox.superseded.store(inbox.quit, Ordering::Relaxed);
        let mail = Inbox {
            request: inbox.request.take(),
            probe: inbox.probe.take(),
            opened: inbox.opened.take(),
            ..Inbox::default()
        };
        (!inbox.quit).then_some(mail)
    }

    fn turn(&mut self, mail: Inbox) -> Result<()> {
        self.request = mail.request.or(self.request.take());
        match mail.opened {
            Some(Ok((device, reason))) => self.switch(device, reason),
            Some(Err(error)) => (self.tell)(Event::Failed(error)),
            None => {}
        }
        let Some(request) = &self.request else { return Ok(()) };
        self.work.take_if(|work| !Arc::ptr_eq(&work.request.source, &request.source));
        let (work, mut computed) = match &mut self.work {
            Some(work) => (work, false),
            none => {
                let work =
                    none.insert(Work::new(Executor::new(self.hardware.device.clone(), self.device_memory), request)?);
                (work, true)
            }
        };
        computed |= work.follow(request)?;
        if self.hardware.holder.is_some() != work.session.holder().is_some() {
            self.hardware.holder = work.session.holder().cloned();
            (self.tell)(Event::Hardware(self.hardware.clone()));
        }
        work.probe = mail.probe.or(work.probe);

        let mailbox = self.mailbox.clone();
        let superseded = move || mailbox.superseded.load(Ordering::Relaxed);
        // A view that has only moved is drawn before any more computing.
        if work.session.progress() < 1.0 && (computed || !work.can_draw(&self.mailbox.lock())) {
            // A new recipe is owed a picture soon, if only one that marks all as out of date, so its first piece gives way too.
            let owed = computed && !work.whole_only;
            let (impatient_at, superseded) = (Instant::now() + PATIENCE, superseded.clone());
            let outcome = work
                .compute(impatient_at, &Cancel::when(move || Instant::now() > impatient_at && (owed || superseded())));
            computed = true;
            outcome.or_else(|error| if matches!(error, Error::Cancelled) { Ok(()) } else { Err(error) })?;
        }
        if computed {
            (self.tell)(Event::Progress(work.progress()));
        }
        if let Some(probe) = work.probe.filter(|_| mail.probe.is_some() || work.dirty) {
            work.read(probe)?.into_iter().for_each(|probe| (self.tell)(Event::Probed(probe)));
        }
        work.draw(&self.mailbox, &Cancel::when(superseded), &self.tell)?;
        if let Some(result) = work.settled()? {
            (self.tell)(Event::Settled(Box::new(request.clone()), result));
        }
        Ok(())
    }

    fn switch(&mut self, device: Device, reason: Option<String>) {
        self.work.take_if(|work| work.session.device().gpu().is_some() || device.gpu().is_some());
        self.hardware = Hardware { device, holder: None, starting: false, reason };
        (self.tell)(Event::Hardware(self.hardware.clone()));
    }

    /// The source is still on the host, so `auto` can go on without the GPU.
    fn recover(&mut self, error: Error) {
        match (&self.hardware.device, self.choice) {
            (Device::Cuda(_), DeviceChoice::Auto) => {
                (self.tell)(Event::Trouble(format!("{error}. Going on with the CPU.")));
                self.switch(Device::Cpu, Some(error.to_string()));
            }
            _ => {
                (self.request, self.work) = (None, None);
                let fatal = matches!(error, Error::Device(_) | Error::DeviceMemory);
                (self.tell)(if fatal { Event::Failed(error) } else { Event::Trouble(error.to_string()) });
            }
        }
    }
}
