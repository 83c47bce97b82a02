//! Wall-clock times in a time zone.

use super::Refusal;
use super::calendar::scan_offset;

const UNKNOWN: Refusal =
    Refusal::Unclear("needs an offset such as Z or +02:00, since the rules of its zone are unknown");

/// How many seconds the clocks of `zone` are ahead of UTC when they show `wall` seconds since 1970.
pub(super) fn offset_at(zone: &str, wall: i64) -> Result<i32, Refusal> {
    scan_offset(zone.strip_prefix("Etc/").filter(|name| *name == "UTC").unwrap_or(zone).as_bytes())
        .map_or_else(|| named_offset_at(zone, wall), Ok)
}

/// Arrow brings the zone database anyway; the bare engine does without its megabyte.
#[cfg(feature = "arrow-60")]
fn named_offset_at(zone: &str, wall: i64) -> Result<i32, Refusal> {
    use chrono::{DateTime, Offset, TimeZone};

    let zone: chrono_tz::Tz = zone.parse().map_err(|_| UNKNOWN)?;
    let wall = DateTime::from_timestamp(wall, 0).ok_or(UNKNOWN)?.naive_utc();
    let offset = zone.offset_from_local_datetime(&wall).single();
    offset.map(|offset| offset.fix().local_minus_utc()).ok_or(Refusal::Unclear(
        "needs an offset such as +02:00, since the clocks of its zone skipped or repeated that time",
    ))
}

#[cfg(not(feature = "arrow-60"))]
fn named_offset_at(_zone: &str, _wall: i64) -> Result<i32, Refusal> {
    Err(UNKNOWN)
}
