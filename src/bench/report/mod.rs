//! One self-contained HTML page that compares the devices of several runs.

mod charts;
pub(super) mod html;
mod series;

use charts::{Axis, Bar, Line};
use html::escape;
use series::{Series, numbered};

use super::results::{Measurement, cases};
use super::units::{bytes, figure, short};
use super::{Processor, Results, Suite, Table};
use crate::error::{Error, Result};

/// More cannot be told apart by colour.
pub const MAX_RUNS: usize = 8;

/// `links` is HTML for the top of the page.
pub fn page(runs: &[Results], links: &str) -> Result<String> {
    if !(1..=MAX_RUNS).contains(&runs.len()) {
        return Err(Error::Usage(format!("a page compares from 1 to {MAX_RUNS} results, not {}", runs.len())));
    }
    let page = Page { runs, series: Series::all(runs) };
    let suites = Suite::ALL.map(|suite| (about(suite), page.suite(suite)));
    let others = [
        (BREAK_EVEN, page.break_even()),
        (ROOFLINE, page.roofline()),
        (ENERGY, page.energy()),
        (HOSTS, page.hosts()),
        (MEASUREMENTS, page.measurements()),
    ];
    let (mut links, mut body) = (links.to_owned(), page.overview());
    for ((title, note), content) in suites.into_iter().chain(others).filter(|(_, content)| !content.is_empty()) {
        let id = title.to_lowercase().replace(' ', "-");
        links += &format!("<a href=\"#{id}\">{title}</a>");
        body += &format!("<section id=\"{id}\"><h2>{title}</h2><p class=\"note\">{note}</p>\n{content}</section>\n");
    }
    let names: Vec<&str> = runs.iter().map(Results::device_name).collect();
    Ok(html::document(&names.join(" vs "), &links, &body))
}

/// A section's title, and what it shows.
type About = (&'static str, &'static str);

const BREAK_EVEN: About = (
    "Break-even",
    "The size from which the GPU is faster than the same machine's CPU, with the data on the GPU already and with both \
     transfers. ≤ marks a GPU that won at the smallest size, and &gt; one that lost at the largest.",
);
const ROOFLINE: About = (
    "Roofline",
    "The line is the most that the device was measured to do. Work under its slope is limited by memory, and work under \
     its flat part by arithmetic. A filter's operations are an estimate, and caches can lift small work above the slope.",
);
const ENERGY: About = ("Energy", "Work for each joule that the whole card draws. More is better.");
const HOSTS: About = ("Hosts", "Peaks are theoretical.");
const MEASUREMENTS: About = ("All measurements", "A dash marks what was not measured.");

fn about(suite: Suite) -> About {
    match suite {
        Suite::Filters => ("Filters", "Bars show each device at the largest size that it ran. Axes are logarithmic."),
        Suite::Frames => ("Frames", "Whole frames in a window, with the filter run anew for each."),
        Suite::Bandwidth => ("Bandwidth", "A copy within one memory counts each byte as read and as written."),
        Suite::Gemm => ("Matrix product", "Square f32 matrices: a tiled kernel on the GPU, and a library on the CPU."),
        Suite::Arrays => ("Arrays", "Random 32-bit keys."),
        Suite::Variants => ("Kernel variants", "SCA unmixing with its state in three places, at the best block size."),
    }
}

fn size_axis(suite: Suite) -> Axis<'static> {
    match suite {
        Suite::Filters | Suite::Frames => Axis::decimal("pixels"),
        Suite::Bandwidth => Axis { title: "size", base: 4.0, label: bytes },
        Suite::Gemm => Axis { title: "side", base: 2.0, label: short },
        Suite::Arrays => Axis::decimal("keys"),
        Suite::Variants => Axis { title: "threads per block", base: 2.0, label: short },
    }
}

/// `caption` is text.
fn figure_card(caption: &str, svg: &str) -> String {
    format!("<figure class=\"card\"><figcaption>{}</figcaption>{svg}</figure>\n", escape(caption))
}

fn legend(items: impl Iterator<Item = String>) -> String {
    format!("<ul class=\"legend\">{}</ul>", items.collect::<String>())
}

/// Nothing, where there are no cards.
fn grid(class: &str, cards: impl Iterator<Item = String>) -> String {
    let cards: String = cards.collect();
    if cards.is_empty() { cards } else { format!("<div class=\"{class}\">{cards}</div>\n") }
}

struct Page<'a> {
    runs: &'a [Results],
    series: Vec<Series<'a>>,
}

impl Page<'_> {
    fn cases(&self, suite: Suite) -> Vec<&str> {
        cases(self.runs.iter().flat_map(|results| results.of(suite)))
    }

    fn named_runs(&self) -> impl Iterator<Item = (String, &Results)> {
        let name = |index, results: &Results| escape(&numbered(results.device_name(), index, self.runs));
        self.runs.iter().enumerate().map(move |(index, results)| (name(index, results), results))
    }

    fn overview(&self) -> String {
        let card = |series: &Series| {
            let is_own = |found: &&Measurement| (found.on == Processor::Gpu) == (series.on == Processor::Gpu);
            let own = series.results.measurements.iter().filter(is_own);
            let verdict = match (own.clone().filter(|found| !found.passed).count(), own.count()) {
                (0, all) => format!("<span class=\"pass\">{all} results PASS</span>"),
                (wrong, all) => {
                    format!("<span class=\"fail\">{wrong} of {all} results FAIL, and are in no chart</span>")
                }
            };
            let [operations, bytes] =
                [series.ceilings.operations_per_s, series.ceilings.bytes_per_s].map(|rate| figure(rate / 1e9));
            let (color, name, version) =
                (series.css_color(), escape(&series.name), escape(&series.results.filterscope));
            let kind = if series.results.quick { "quick" } else { "full" };
            format!(
                "<div class=\"card\" style=\"border-top:4px solid {color}\"><h3>{name}</h3><p class=\"figures\">\
                 <span><b>{operations}</b>GFLOP/s</span><span><b>{bytes}</b>GB/s</span></p>\
                 <small>{verdict} · {kind} run of {version}</small></div>\n"
            )
        };
        grid("grid", self.series.iter().map(card))
    }

    fn suite(&self, suite: Suite) -> String {
        let bars = self.bars(suite, suite.unit(), |found| Some((found.rate, format!("at {}", found.size_label()))));
        let curves = grid("grid", self.cases(suite).into_iter().filter_map(|case| self.curves(suite, case)));
        if curves.is_empty() {
            return bars;
        }
        let keys = self.series.iter().flat_map(|series| {
            let drawn = move |&dashed: &bool| {
                self.cases(suite).iter().any(|case| !line(series, suite, case, dashed).points.is_empty())
            };
            [false, true].into_iter().filter(drawn).map(|dashed| series.key(dashed))
        });
        bars + &legend(keys) + &curves
    }

    /// A group for each case, with a bar for each device of whose headline `value` gives a number and a note.
    fn bars(&self, suite: Suite, unit: &str, value: fn(&Measurement) -> Option<(f64, String)>) -> String {
        let bar = |series: &Series, case: &str| {
            series.headline(suite, case).and_then(value).map(|(value, note)| Bar { color: series.color, value, note })
        };
        let group = |case| (case, self.series.iter().filter_map(|series| bar(series, case)).collect::<Vec<_>>());
        let groups: Vec<_> = self.cases(suite).into_iter().map(group).filter(|(_, bars)| !bars.is_empty()).collect();
        if groups.is_empty() {
            return String::new();
        }
        let drawn = self.series.iter().filter(|series| groups.iter().any(|(case, _)| bar(series, case).is_some()));
        let (legend, svg) = (legend(drawn.map(|series| series.key(false))), charts::bars(unit, &groups));
        format!("<figure class=\"card\">{legend}<div class=\"scroll\">{svg}</div></figure>\n")
    }

    fn curves(&self, suite: Suite, case: &str) -> Option<String> {
        let of = |series| [true, false].map(|dashed| line(series, suite, case, dashed));
        let lines: Vec<Line> = self.series.iter().flat_map(of).collect();
        let axes = [size_axis(suite), Axis::decimal(suite.unit())];
        lines.iter().any(|line| line.points.len() > 1).then(|| figure_card(case, &charts::curves(axes, &lines)))
    }

    fn break_even(&self) -> String {
        let card = |(name, results): (String, &Results)| {
            let tables = Suite::ALL.into_iter().map(|suite| Table::break_even(results, suite));
            let all = tables.reduce(|all, next| Table { rows: [all.rows, next.rows].concat(), ..all })?;
            (!all.rows.is_empty()).then(|| format!("<div class=\"card\"><h3>{name}</h3>{}</div>\n", html::table(&all)))
        };
        self.named_runs().filter_map(card).collect()
    }

    fn roofline(&self) -> String {
        let placed =
            self.runs.iter().flat_map(|results| &results.measurements).filter(|found| found.extras.roofline.is_some());
        let cases = cases(placed);
        let card = |series: &Series| {
            let point = |(index, case): (usize, &&str)| {
                let place = Suite::ALL.into_iter().find_map(|suite| series.headline(suite, case)?.extras.roofline)?;
                Some((index + 1, place.operations_per_byte, place.operations_per_s / 1e9))
            };
            let points: Vec<_> = cases.iter().enumerate().filter_map(point).collect();
            let (ridge, peak) = (series.ceilings.ridge(), series.ceilings.operations_per_s / 1e9);
            figure_card(&series.name, &charts::roofline(series.color, ridge, peak, &points))
        };
        let keys =
            cases.iter().enumerate().map(|(index, case)| format!("<li><b>{}</b> {}</li>", index + 1, escape(case)));
        legend(keys) + &grid("grid wide", self.series.iter().map(card))
    }

    fn energy(&self) -> String {
        let value = |found: &Measurement| {
            let watts = found.extras.watts_above_idle.map(|watts| format!("{watts:.0} W over idle"));
            let notes: Vec<_> =
                watts.into_iter().chain(found.extras.celsius.map(|celsius| format!("{celsius:.0} °C"))).collect();
            Some((found.extras.rate_per_watt?, notes.iter().map(|note| format!("· {note} ")).collect()))
        };
        self.bars(Suite::Filters, "MPixel per joule", value) + &self.bars(Suite::Frames, "FPS per watt", value)
    }

    fn hosts(&self) -> String {
        let cards = self.runs.iter().enumerate().flat_map(|(index, results)| {
            results.host.sections().into_iter().map(move |(heading, rows)| {
                let rows: String =
                    rows.iter().map(|(label, value)| format!("<dt>{label}</dt><dd>{}</dd>", escape(value))).collect();
                format!(
                    "<div class=\"card\"><h3>{}</h3><dl>{rows}</dl></div>\n",
                    escape(&numbered(&heading, index, self.runs))
                )
            })
        });
        grid("grid wide", cards)
    }

    fn measurements(&self) -> String {
        let card = |name: &str, table: Table| {
            format!(
                "<details class=\"card\"><summary>{name}: {}</summary>{}</details>\n",
                table.title,
                html::table(&table)
            )
        };
        let of_run = |(name, results): (String, &Results)| {
            let tables = Suite::ALL.into_iter().map(|suite| Table::measurements(results, suite));
            tables.filter(|table| !table.rows.is_empty()).map(|table| card(&name, table)).collect::<String>()
        };
        self.named_runs().map(of_run).collect()
    }
}

/// A device's rate over sizes. Dashed, it is a GPU's with transfers, or a CPU's on one thread.
fn line(series: &Series, suite: Suite, case: &str, dashed: bool) -> Line {
    let with_transfers = dashed && series.on == Processor::Gpu;
    let on = if dashed && !with_transfers { Processor::OneThread } else { series.on };
    let point = |found: &Measurement| {
        let ms = if with_transfers { found.ms_with_transfers()? } else { found.ms };
        Some((found.size as f64, found.rate * found.ms / ms))
    };
    Line { color: series.color, dashed, points: series.passed(suite, case, on).filter_map(point).collect() }
}
