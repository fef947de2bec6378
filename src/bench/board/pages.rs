//! The board's own pages. Their links are relative, so that a proxy may serve them below any path.

use super::store::Entry;
use crate::bench::report::MAX_RUNS;
use crate::bench::report::html::{document, escape};

pub fn list(entries: &[Entry]) -> String {
    let body = if entries.is_empty() {
        "<p class=\"card\">No results yet. Run <code>filterscope bench --upload URL</code> with this page's address.</p>".into()
    } else {
        format!(
            "<form action=\"compare\"><p class=\"note\">Open a result, or tick up to {MAX_RUNS} and compare them.</p>\
             <div class=\"card scroll\"><table><tr><th></th><th>device</th><th>CPU</th><th>run</th><th>received (UTC)</th>\
             <th class=\"number\">checks</th></tr>\n{}</table></div><button>Compare</button></form>",
            entries.iter().map(row).collect::<String>()
        )
    };
    document("Results board", "", &body)
}

fn row(Entry { id, received, device, cpu, quick, measurements, failures }: &Entry) -> String {
    let [received, device, cpu] = [received, device, cpu].map(|text| escape(text));
    let kind = if *quick { "quick" } else { "full" };
    let (class, verdict) = match failures {
        0 => ("pass", format!("{measurements} PASS")),
        _ => ("fail", format!("{failures} of {measurements} FAIL")),
    };
    format!(
        "<tr><td><input type=\"checkbox\" name=\"id\" value=\"{id}\" aria-label=\"Compare {device}\"></td>\
         <td><a href=\"results/{id}\">{device}</a></td><td>{cpu}</td><td>{kind}</td><td>{received}</td>\
         <td class=\"number {class}\">{verdict}</td></tr>\n"
    )
}

/// `home` leads to the list.
pub fn home_link(home: &str) -> String {
    format!("<a href=\"{home}\">← All results</a>")
}

pub fn refusal(home: &str, cause: &str) -> String {
    document("Nothing to show", &home_link(home), &format!("<p class=\"card\">{}</p>", escape(cause)))
}
