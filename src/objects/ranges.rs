//! Ranges of bytes as the fewest runs that cover them.

use std::ops::Range;

/// Ascending runs, none of them empty, that cover the ranges and any gap of up to `max_gap` bytes between two.
pub(crate) fn merged(mut ranges: Vec<Range<u64>>, max_gap: u64) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, run| {
        let joins = next.start <= run.end.saturating_add(max_gap);
        if joins {
            run.end = run.end.max(next.end);
        }
        joins
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::merged;

    #[test]
    fn ranges_join_across_gaps_up_to_the_given_size() {
        let ranges = vec![30..u64::MAX, 12..20, 25..25, 0..8, 2..4, 8..10, 40..50];
        assert_eq!(merged(ranges.clone(), 1), [0..10, 12..20, 30..u64::MAX]);
        assert_eq!(merged(ranges.clone(), 0), merged(ranges.clone(), 1));
        assert_eq!(merged(ranges, 2), [0..20, 30..u64::MAX]);
    }
}
