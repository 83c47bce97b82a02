//! A labelled scatter chart on logarithmic axes, as SVG.

use std::fmt;
use std::ops::Range;

use crate::terminal::{count, figure};

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 300.0;
const ACROSS: Range<f64> = 56.0..WIDTH - 12.0;
/// From the bottom of the plot to its top.
const UP: Range<f64> = HEIGHT - 44.0..12.0;
const LINE_HEIGHT: f64 = 13.0;
const LETTER_WIDTH: f64 = 7.0;

/// A name, which is also its CSS class, then x and y.
type Point = (&'static str, f64, f64);

pub(super) struct Scatter {
    x_title: &'static str,
    y_title: &'static str,
    points: Vec<Point>,
}

impl Scatter {
    pub fn new(x_title: &'static str, y_title: &'static str, points: &[Point]) -> Self {
        let points = points.iter().copied().filter(|(_, x, y)| x.is_normal() && y.is_normal()).collect();
        Self { x_title, y_title, points }
    }

    /// Draws the points. Each label takes the first place beside its point that is free.
    fn points(&self, f: &mut fmt::Formatter<'_>, across: &Axis, up: &Axis) -> fmt::Result {
        let spots: Vec<_> = self.points.iter().map(|(_, x, y)| (across.place(*x), up.place(*y))).collect();
        let mut taken: Vec<_> = spots.iter().map(|(x, y)| (x - 5.0..x + 5.0, *y)).collect();
        for ((name, x_value, y_value), (x, y)) in self.points.iter().zip(spots) {
            let width = LETTER_WIDTH * name.len() as f64;
            let sides =
                |lines: f64| [x + 9.0, x - 9.0 - width].map(|left| (left..left + width, y + lines * LINE_HEIGHT));
            let is_free = |(span, y): &(Range<f64>, f64)| {
                let overlaps = |(other, other_y): &(Range<f64>, f64)| {
                    span.start < other.end && other.start < span.end && (y - other_y).abs() < LINE_HEIGHT - 1.0
                };
                span.start > ACROSS.start && span.end < ACROSS.end && !taken.iter().any(overlaps)
            };
            let mut places = [0.0, -1.0, 1.0, -2.0, 2.0].into_iter().flat_map(sides);
            let (span, label_y) = places.find(is_free).unwrap_or((x..x + width, y));
            let (label_x, anchor) = if span.start < x { (span.end, "end") } else { (span.start, "start") };
            write!(
                f,
                "<g class=\"{name}\"><title>{name}: {} {}, {} {}</title><circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"5\"/>\
                 <text x=\"{label_x:.1}\" y=\"{label_y:.1}\" text-anchor=\"{anchor}\">{name}</text></g>",
                self.x_title,
                figure(*x_value),
                self.y_title,
                figure(*y_value),
            )?;
            taken.push((span, label_y));
        }
        Ok(())
    }
}

impl fmt::Display for Scatter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.points.is_empty() {
            return Ok(());
        }
        let Self { x_title, y_title, points } = self;
        let across = Axis::around(points.iter().map(|point| point.1), ACROSS);
        let up = Axis::around(points.iter().map(|point| point.2), UP);
        let (Range { start: left, end: right }, Range { start: bottom, end: top }) = (ACROSS, UP);
        write!(f, "<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{y_title} against {x_title}\">")?;
        for (x, label) in across.ticks() {
            write!(f, "<path d=\"M{x:.1} {top}V{bottom}\"/><text x=\"{x:.1}\" y=\"{}\">{label}</text>", bottom + 12.0)?;
        }
        for (y, label) in up.ticks() {
            write!(f, "<path d=\"M{left} {y:.1}H{right}\"/><text x=\"{}\" y=\"{y:.1}\">{label}</text>", left - 16.0)?;
        }
        write!(f, "<text x=\"{}\" y=\"{}\">{x_title} →</text>", left.midpoint(right), HEIGHT - 10.0)?;
        write!(f, "<text transform=\"translate(10 {}) rotate(-90)\">{y_title} →</text>", top.midpoint(bottom))?;
        self.points(f, &across, &up)?;
        f.write_str("</svg>")
    }
}

struct Axis {
    /// Logarithms to base 10.
    values: Range<f64>,
    pixels: Range<f64>,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>, pixels: Range<f64>) -> Self {
        let (low, high) = values.map(f64::log10).fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
        let margin = 0.1 * (high - low).max(1.0);
        Self { values: low - margin..high + margin, pixels }
    }

    fn place(&self, value: f64) -> f64 {
        let share = (value.log10() - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// The places and labels of the round values.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let steps: &[f64] = if self.values.end - self.values.start > 2.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let decades = self.values.start.floor() as i32..=self.values.end.floor() as i32;
        let values = decades.flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade)));
        let label = |value: f64| if value < 1.0 { (value as f32).to_string() } else { count(value as u64) };
        values.filter(|value| self.values.contains(&value.log10())).map(move |value| (self.place(value), label(value)))
    }
}
