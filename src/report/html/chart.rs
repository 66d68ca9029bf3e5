//! A line chart over seconds, as SVG.

use indicatif::HumanCount;
use maud::{Markup, html};

/// The points of one line: each a time in seconds and a value.
pub type Line = Vec<(f64, f64)>;

/// The left edge of the plot area, in SVG units.
const LEFT: f64 = 76.0;
/// The right edge of the plot area, in SVG units.
const RIGHT: f64 = 500.0;
/// The top edge of the plot area, in SVG units.
const TOP: f64 = 12.0;
/// The bottom edge of the plot area, in SVG units.
const BOTTOM: f64 = 190.0;

/// An axis's ticks: round values from zero, the last of which is `max` or above.
fn ticks(max: f64) -> Vec<f64> {
    let max = max.clamp(1.0, 1e18);
    let decade = 10_f64.powf((max / 4.0).log10().floor()).max(1.0);
    let steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
    let step = steps
        .into_iter()
        .find(|step| max / step <= 5.0)
        .unwrap_or(10.0 * decade);
    (0..=(max / step).ceil() as u32)
        .map(|n| f64::from(n) * step)
        .collect()
}

/// An SVG line chart of values over time, with `title` as its caption.
pub fn chart(title: &str, lines: &[Line]) -> Markup {
    let max = |of: fn(&(f64, f64)) -> f64| lines.iter().flatten().map(of).fold(0.0, f64::max);
    let (unit, seconds) = match max(|point| point.0) {
        ..300.0 => ("s", 1.0),
        ..18_000.0 => ("min", 60.0),
        _ => ("h", 3600.0),
    };
    let (times, values) = (
        ticks(max(|point| point.0) / seconds),
        ticks(max(|point| point.1)),
    );
    let x = |time: f64| (LEFT + (RIGHT - LEFT) * time / times[times.len() - 1]).round();
    let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / values[values.len() - 1]).round();
    let points = |line: &[(f64, f64)]| {
        // The first point comes twice, so that a lone point shows as a dot.
        let points = line.first().into_iter().chain(line);
        String::from_iter(
            points.map(|&(time, value)| format!("{},{} ", x(time / seconds), y(value))),
        )
    };
    html! {
        figure {
            figcaption { (title) }
            svg viewBox="0 0 530 215" role="img" aria-label=(title) {
                @for &value in &values {
                    line x1=(LEFT) x2=(RIGHT) y1=(y(value)) y2=(y(value)) {}
                    text x=(LEFT - 8.0) y=(y(value) + 4.0) text-anchor="end" { (HumanCount(value as u64)) }
                }
                @for &time in &times {
                    text x=(x(time)) y=(BOTTOM + 18.0) text-anchor="middle" { (time) " " (unit) }
                }
                @for line in lines { polyline points=(points(line)) {} }
            }
        }
    }
}
