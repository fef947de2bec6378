//! SVG charts on logarithmic axes: the devices differ by factors of a thousand. Plotters escapes the text.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::bench::units::{count, figure, short};

const INK: RGBColor = RGBColor(0x1c, 0x24, 0x33);
const SOFT: RGBColor = RGBColor(0x5b, 0x66, 0x78);
const GRID: RGBColor = RGBColor(0xe8, 0xeb, 0xf0);
/// Pixels.
const BAR_HEIGHT: usize = 15;
/// Values beyond these are drawn at them.
const SHOWN: [f64; 2] = [1e-9, 1e18];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

#[derive(Clone, Copy)]
pub struct Axis<'a> {
    pub title: &'a str,
    /// Ticks are at its powers.
    pub base: f64,
    pub label: fn(f64) -> String,
}

impl<'a> Axis<'a> {
    pub fn decimal(title: &'a str) -> Self {
        Self { title, base: 10.0, label: |value| if value < 1.0 { short(value) } else { count(value) } }
    }

    fn place(self, value: f64) -> f64 {
        value.clamp(SHOWN[0], SHOWN[1]).log(self.base)
    }

    /// The whole powers around some values.
    fn range(self, values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
        let places = values.map(|value| self.place(value));
        let low = (places.clone().reduce(f64::min).unwrap_or(0.0) + 1e-9).floor();
        low..(places.fold(low + 1.0, f64::max) - 1e-9).ceil()
    }

    fn tick(self, place: f64) -> String {
        (self.label)(self.base.powf(place))
    }
}

pub struct Line {
    pub color: RGBColor,
    pub dashed: bool,
    pub points: Vec<(f64, f64)>,
}

pub struct Bar {
    pub color: RGBColor,
    pub value: f64,
    /// It follows the value.
    pub note: String,
}

fn font(color: &RGBColor) -> TextStyle<'_> {
    ("sans-serif", 14).into_font().color(color)
}

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    draw(&area).and_then(|()| area.present()).expect("a string takes whatever is drawn");
    drop(area);
    text
}

/// At most one for each power.
fn ticks(range: &Range<f64>, most: usize) -> usize {
    most.min((range.end - range.start) as usize + 1)
}

fn plot<'a, 'b>(area: &'a Area<'b>, [x, y]: [Axis; 2], [xs, ys]: [Range<f64>; 2]) -> Drawn<Chart<'a, 'b>> {
    let (x_ticks, y_ticks) = (ticks(&xs, 6), ticks(&ys, 8));
    let mut chart = ChartBuilder::on(area)
        .margin(8)
        .margin_right(24)
        .x_label_area_size(36)
        .y_label_area_size(48)
        .build_cartesian_2d(xs, ys)?;
    chart
        .configure_mesh()
        .x_desc(x.title)
        .y_desc(y.title)
        .x_labels(x_ticks)
        .y_labels(y_ticks)
        .x_label_formatter(&|&place| x.tick(place))
        .y_label_formatter(&|&place| y.tick(place))
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(GRID)
        .label_style(font(&SOFT))
        .draw()?;
    Ok(chart)
}

pub fn curves(axes @ [x, y]: [Axis; 2], lines: &[Line]) -> String {
    let points = lines.iter().flat_map(|line| &line.points);
    let ranges = [x.range(points.clone().map(|point| point.0)), y.range(points.map(|point| point.1))];
    svg((300, 220), |area| {
        let mut chart = plot(area, axes, ranges)?;
        for line in lines {
            let points: Vec<_> = line.points.iter().map(|point| (x.place(point.0), y.place(point.1))).collect();
            if line.dashed {
                chart.draw_series(DashedLineSeries::new(points, 5, 4, line.color.stroke_width(2)))?;
            } else {
                chart.draw_series(LineSeries::new(points, line.color.filled().stroke_width(2)).point_size(2))?;
            }
        }
        Ok(())
    })
}

/// A roof that reaches `peak` at `ridge`, over numbered points.
pub fn roofline(color: RGBColor, ridge: f64, peak: f64, points: &[(usize, f64, f64)]) -> String {
    let axes @ [x, y] = [Axis::decimal("operations per byte"), Axis::decimal("GFLOP/s")];
    let xs = x.range(points.iter().map(|point| point.1).chain([ridge / 4.0, ridge * 4.0]));
    let lowest = peak * x.base.powf(xs.start - x.place(ridge));
    let ys = y.range(points.iter().map(|point| point.2).chain([lowest, peak * 1.2]));
    let roof = [(xs.start, y.place(lowest)), (x.place(ridge), y.place(peak)), (xs.end, y.place(peak))];
    svg((480, 330), |area| {
        let mut chart = plot(area, axes, [xs, ys])?;
        chart.draw_series(LineSeries::new(roof, color.stroke_width(3)))?;
        let centred = ("sans-serif", 12).into_font().color(&WHITE).pos(Pos::new(HPos::Center, VPos::Center));
        chart.draw_series(points.iter().map(|&(number, intensity, rate)| {
            EmptyElement::at((x.place(intensity), y.place(rate)))
                + Circle::new((0, 0), 8, color.mix(0.85).filled())
                + Text::new(number.to_string(), (0, 0), centred.clone())
        }))?;
        Ok(())
    })
}

/// Named groups of bars, from the top down.
pub fn bars(unit: &str, groups: &[(&str, Vec<Bar>)]) -> String {
    let x = Axis::decimal(unit);
    // The axis starts well below the least value, which would otherwise have no bar.
    let xs = x.range(groups.iter().flat_map(|(_, bars)| bars).flat_map(|bar| [bar.value / 2.0, bar.value]));
    let rows: usize = groups.iter().map(|(_, bars)| bars.len() + 1).sum();
    svg((1200, (rows * BAR_HEIGHT + 40) as u32), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin_left(260)
            .margin_right(170)
            .x_label_area_size(40)
            .build_cartesian_2d(xs.clone(), -(rows as f64)..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .x_desc(x.title)
            .x_labels(ticks(&xs, 10))
            .x_label_formatter(&|&place| x.tick(place))
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(&SOFT))
            .draw()?;
        let write = |text: &str, at: (f64, f64), style: TextStyle, side: HPos| {
            let (left, top) = chart.backend_coord(&at);
            let gap = if matches!(side, HPos::Left) { 6 } else { -10 };
            area.draw_text(text, &style.pos(Pos::new(side, VPos::Center)), (left + gap, top))
        };
        let mut top = -0.5;
        for (name, bars) in groups {
            write(
                name,
                (xs.start, top - bars.len() as f64 / 2.0),
                ("sans-serif", 16).into_font().color(&INK),
                HPos::Right,
            )?;
            for Bar { color, value, note } in bars {
                let corners = [(xs.start, top - 0.1), (x.place(*value), top - 0.9)];
                chart.plotting_area().draw(&Rectangle::new(corners, color.filled()))?;
                write(&format!("{} {note}", figure(*value)), (corners[1].0, top - 0.5), font(&SOFT), HPos::Left)?;
                top -= 1.0;
            }
            top -= 1.0;
        }
        Ok(())
    })
}
