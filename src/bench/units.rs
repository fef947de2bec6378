//! Numbers as people read them.

/// Stands for what was not measured.
pub const MISSING: &str = "–";

/// Three significant digits, or all before the point, and never an exponent.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.clamp(0.0, 6.0) as usize)
}

/// The same without trailing zeros, for round numbers.
pub fn short(value: f64) -> String {
    let text = figure(value);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

fn scaled(value: f64, base: f64, suffixes: [&str; 5]) -> String {
    let power = (value.max(1.0).log(base) + 1e-9).min(4.0) as usize;
    short(value / base.powi(power as i32)) + suffixes[power]
}

pub fn bytes(value: f64) -> String {
    scaled(value, 1024.0, [" B", " KiB", " MiB", " GiB", " TiB"])
}

pub fn count(value: f64) -> String {
    scaled(value, 1000.0, ["", "k", "M", "G", "T"])
}

pub fn or_missing<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| MISSING.into(), show)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.0, 0.012_345, 1.5, 45.67, 12_345.6].map(figure), ["0", "0.0123", "1.50", "45.7", "12346"]);
        assert_eq!([100.0, 1000.0, 8_294_400.0].map(count), ["100", "1k", "8.29M"]);
        assert_eq!([0.0, 49_152.0, 1_073_741_824.0].map(bytes), ["0 B", "48 KiB", "1 GiB"]);
    }
}
