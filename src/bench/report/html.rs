//! The frame of every page, and text made safe for it.

use crate::bench::Table;

/// A page has no script and loads nothing, and tells the browser so.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'";

/// Fit for an element's content or a quoted attribute.
pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.iter().fold(text.into(), |text, (character, entity)| text.replace(*character, entity))
}

/// `title` is text, and `links` and `body` are HTML.
pub fn document(title: &str, links: &str, body: &str) -> String {
    let (title, style) = (escape(title), include_str!("style.css"));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title} · Filterscope</title>
<style>{style}</style>
</head>
<body>
<header><p>Filterscope benchmarks</p><h1>{title}</h1><nav>{links}</nav></header>
<main>
{body}
</main>
</body>
</html>
"#
    )
}

pub fn table(table: &Table) -> String {
    let line = |cells: &[String], tag: &str| {
        let cell = |(column, text): (usize, &String)| {
            let class = match text.as_str() {
                _ if column < table.names => "",
                "PASS" => " class=\"number pass\"",
                "FAIL" => " class=\"number fail\"",
                _ => " class=\"number\"",
            };
            format!("<{tag}{class}>{}</{tag}>", escape(text))
        };
        format!("<tr>{}</tr>\n", cells.iter().enumerate().map(cell).collect::<String>())
    };
    let rows: String = table.rows.iter().map(|row| line(row, "td")).collect();
    format!("<div class=\"scroll\"><table>{}{rows}</table></div>\n", line(&table.head, "th"))
}
