//! Text for people: aligned tables, readable quantities, and data made safe to print.

use std::borrow::Cow;
use std::fmt;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[cfg(feature = "bench")]
pub(crate) use crate::counts::count;
pub(crate) use crate::counts::counted;

const GAP: &str = "  ";

/// The side of its column against which a cell lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// A table of aligned text. Its cells are [escaped](escape).
pub(crate) struct Grid {
    aligns: Vec<Align>,
    rows: Vec<Vec<String>>,
}

impl Grid {
    pub(crate) fn new(header: &[(&str, Align)]) -> Self {
        let mut grid = Self { aligns: header.iter().map(|(_, align)| *align).collect(), rows: Vec::new() };
        grid.push(header.iter().map(|(title, _)| title));
        grid
    }

    /// Adds a row, which may be shorter than the header.
    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| escape(cell.as_ref()).into_owned()).collect());
    }

    /// Drops the columns that would pass `width`, but never the first two. Returns how many went.
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn keep_within(&mut self, width: usize) -> usize {
        let mut used = 0;
        let fits = |column: &usize| {
            used += column + GAP.len();
            used <= width + GAP.len()
        };
        let (all, kept) = (self.aligns.len(), self.widths().into_iter().take_while(fits).count().max(2));
        self.aligns.truncate(kept);
        all - self.aligns.len()
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.aligns.len()];
        for row in &self.rows {
            widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        widths
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), align) in row.iter().zip(&widths).zip(&self.aligns) {
                let padding = " ".repeat(width - cell.width());
                line.extend(if *align == Align::Left { [cell, &padding, GAP] } else { [&padding, cell, GAP] });
            }
            writeln!(f, "{}", line.trim_end_matches(' '))?;
        }
        Ok(())
    }
}

/// Spells out the characters that a terminal would obey instead of printing.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    // Beside the controls: line and paragraph separators, and the marks that reorder a line.
    let is_command = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_command) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_command(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// [Escapes](escape) text and cuts it to at most `width` cells, ending in an ellipsis if anything was cut.
pub(crate) fn clip(text: &str, width: usize) -> String {
    let text = escape(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// `512 B`, `1.23 MB`.
#[cfg(feature = "bench")]
pub(crate) fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(unit, _)| bytes as f64 >= *unit) {
        Some((unit, name)) => format!("{} {name}", figure(bytes as f64 / unit)),
        None => format!("{bytes} B"),
    }
}

/// A measurement to about three digits, or a dash if there is none.
#[cfg(feature = "bench")]
pub(crate) fn figure(value: f64) -> String {
    match value {
        _ if !value.is_finite() => "-".into(),
        99.95.. => count(value.round() as u64),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(feature = "bench")]
    fn quantities_are_readable() {
        assert_eq!([0, 999, 1_000, 123_456, 1_234_567].map(count), ["0", "999", "1,000", "123,456", "1,234,567"]);
        assert_eq!([999, 1_000, 45_600_000].map(size), ["999 B", "1.00 kB", "45.6 MB"]);
        assert_eq!([0.25, 12.34, 1234.5, f64::NAN].map(figure), ["0.250", "12.3", "1,235", "-"]);
    }

    #[test]
    fn wide_characters_stay_aligned() {
        let mut grid = Grid::new(&[("city", Align::Left), ("n", Align::Right)]);
        grid.push(["東京都", "12"]);
        grid.push(["a\tb", "3"]);
        assert_eq!(grid.to_string(), "city     n\n東京都  12\na\\tb     3\n");
        assert_eq!(clip("東京都", 5), "東京…");
    }

    #[test]
    fn columns_past_the_width_are_dropped() {
        let mut grid = Grid::new(&["row", "one", "two", "six"].map(|title| (title, Align::Left)));
        assert_eq!((grid.keep_within(18), grid.keep_within(17)), (0, 1));
        assert_eq!(grid.to_string(), "row  one  two\n");
    }
}
