//! Numbers as people read them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    /// A quotient such as instructions per cycle.
    Ratio,
    /// A part of a whole, from 0 to 1.
    Fraction,
    #[default]
    #[serde(other)]
    Count,
}

/// Four significant digits at most: 41.20M, 2.410 ms, 3.000 MiB.
pub fn amount(value: f64, unit: Unit) -> String {
    let (step, suffixes): (f64, &[&str]) = match unit {
        Unit::Count => (1000.0, &["", "k", "M", "G", "T"]),
        Unit::Nanoseconds => (1000.0, &[" ns", " µs", " ms", " s"]),
        Unit::Bytes => (1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"]),
        Unit::Ratio => return format!("{value:.2}"),
        Unit::Fraction => return percent(value),
    };
    if unit == Unit::Count
        && value.abs() < 10_000.0
        && (value.fract() == 0.0 || value.abs() >= 10.0)
    {
        return grouped(value.round() as i64);
    }
    // Adding zero turns a negative zero into a plain one.
    let (mut scaled, mut index) = (value + 0.0, 0);
    while scaled.abs() >= step - 0.05 && index + 1 < suffixes.len() {
        scaled /= step;
        index += 1;
    }
    let decimals = match scaled.abs() {
        _ if index == 0 && scaled.fract() == 0.0 => 0,
        size if size >= 99.995 => 1,
        // A benchmark's own figure may be in a unit that is far too large for it.
        size if size < 0.1 => (2.0 - size.log10().floor()).min(15.0) as usize,
        _ => 2,
    };
    format!("{scaled:.decimals$}{}", suffixes[index])
}

pub fn signed(value: f64, unit: Unit) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, amount(value, unit))
}

/// 1,234,567
pub fn grouped(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// 12.4%, 0.53%, 0.004%: enough digits to tell the value from zero.
pub fn percent(fraction: f64) -> String {
    let value = fraction * 100.0;
    match value.abs() {
        0.0 => "0%".into(),
        size if size >= 99.95 => format!("{}%", grouped(value.round() as i64)),
        size if size >= 3.0 => format!("{value:.1}%"),
        size if size >= 0.01 => format!("{value:.2}%"),
        size if size >= 0.0005 => format!("{value:.3}%"),
        _ => "≈0%".into(),
    }
}

pub fn change(fraction: f64) -> String {
    format!("{}{}", if fraction * 100.0 >= 0.0005 { "+" } else { "" }, percent(fraction))
}

/// 2.17×
pub fn factor(value: f64) -> String {
    if value.is_finite() { format!("{value:.2}×") } else { "∞".into() }
}

/// A limit as it was written: 2%, 0.5%.
pub fn limit(fraction: f64) -> String {
    format!("{}%", (fraction * 1e10).round() / 1e8)
}

/// "1 benchmark", "2 benchmarks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as i64), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_their_size() {
        assert_eq!(amount(41_200_000.0, Unit::Count), "41.20M");
        assert_eq!([-1e-7, 1e-7, -6e-6, 0.0].map(change), ["≈0%", "≈0%", "-0.001%", "0%"]);
        assert_eq!(amount(0.000_012_34, Unit::Count), "0.0000123");
        assert_eq!(amount(9600.0, Unit::Count), "9,600");
        assert_eq!(amount(999_999.0, Unit::Count), "1.00M");
        assert_eq!(amount(3600.0, Unit::Nanoseconds), "3.60 µs");
        assert_eq!(signed(-3.0 * 1024.0 * 1024.0, Unit::Bytes), "-3.00 MiB");
        assert_eq!(
            (change(0.124), limit(0.005), limit(0.07)),
            ("+12.4%".into(), "0.5%".into(), "7%".into())
        );
    }
}
