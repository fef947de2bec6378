//! What is known of the open file, and what is shown while there is none.

use egui::{Grid, Label, RichText, Ui};

use super::widgets::{hint, section, value_text};
use super::{Context, menu};
use crate::app::action::{Action, FileAction, Purpose};
use crate::app::controller::App;
use crate::app::theme;

pub fn show(ui: &mut Ui, context: &mut Context<'_>) {
    let document = context.facts.document;
    let (raster, header) = (&document.raster, document.raster.header());
    ui.label(RichText::new(document.name()).strong()).on_hover_text(document.path.display().to_string());
    let unit = header.metadata.unit.as_deref().map(|unit| format!(" {unit}")).unwrap_or_default();
    let [low, high] = raster.statistics().all.real_range(header.scale).map(value_text);
    let axes = if header.is_volume() { 3 } else { 2 };
    let (symbol, unit_mm) = header.metadata.length_unit.unwrap_or(("mm", 1.0));
    let joined =
        |numbers: &[f64]| numbers[..axes].iter().map(|&number| value_text(number)).collect::<Vec<_>>().join(" × ");
    let wavelengths = &header.metadata.wavelengths_nm;
    let span = |pick: fn(f64, f64) -> f64| wavelengths.iter().copied().reduce(pick).map(value_text);
    let rows = [
        ("Format", Some(header.metadata.format.to_owned())),
        ("Size", Some(joined(&header.size.map(|length| length as f64)))),
        (
            "Channels",
            Some(if header.color { "RGBA"[..header.channels].to_owned() } else { header.channels.to_string() }),
        ),
        ("Frames", (header.frames > 1).then(|| header.frames.to_string())),
        ("Wavelengths", span(f64::min).zip(span(f64::max)).map(|(low, high)| format!("{low} to {high} nm"))),
        ("Type", Some(header.sample_type.name().to_owned())),
        (
            "Scaling",
            (header.scale != crate::raster::Scale::IDENTITY)
                .then(|| format!("× {} + {}", value_text(header.scale.slope), value_text(header.scale.intercept))),
        ),
        (
            "Spacing",
            Some(
                header
                    .geometry
                    .spacing_mm
                    .map_or("not given".into(), |mm| format!("{} {symbol}", joined(&mm.map(|step| step / unit_mm)))),
            ),
        ),
        ("Range", Some(format!("{low} to {high}{unit}"))),
        ("Mean", Some(format!("{}{unit}", value_text(header.scale.real(raster.statistics().all.mean()))))),
        (
            "Noise",
            Some(format!(
                "σ {}{unit}",
                value_text(crate::app::scales::tidy(raster.noise(0).sigma * header.scale.slope.abs()))
            )),
        ),
    ];
    Grid::new("file").min_col_width(84.0).max_col_width(190.0).min_row_height(17.0).show(ui, |ui| {
        for (name, value) in rows.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            ui.weak(name);
            ui.add(Label::new(value).selectable(true));
            ui.end_row();
        }
    });
    header.metadata.notices.iter().for_each(|notice| _ = ui.colored_label(theme::WARNING, notice));
    section(ui, "Save");
    ui.horizontal_wrapped(|ui| {
        for (name, action) in [
            ("Export the result…", FileAction::Browse(Purpose::Export).into()),
            ("Screenshot", FileAction::Screenshot.into()),
            ("Save the recipe…", FileAction::Browse(Purpose::SaveRecipe).into()),
            ("Copy as command", Action::CopyCommand),
        ] {
            if ui.button(name).clicked() {
                context.act(action);
            }
        }
    });
}

pub fn welcome(ui: &mut Ui, app: &App, actions: &mut Vec<Action>) {
    ui.expand_to_include_rect(ui.max_rect());
    ui.vertical_centered(|ui| {
        ui.add_space(ui.max_rect().height() * 0.3);
        if app.files.reading().is_some() || app.files.wants_scene {
            hint(ui, "Opening…");
            return;
        }
        ui.heading("Drop a photo, a scan or a cube here");
        if ui.button("Open…").clicked() {
            actions.push(FileAction::Browse(Purpose::Open).into());
        }
        section(ui, "Or try a sample");
        menu::samples(ui, actions);
    });
}
