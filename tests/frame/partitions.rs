//! Limits, reverse order, partitions, statistics and pushdown: what a query engine asks of a scan.

use std::cmp::Ordering;

use newchunk::{DType, Field, Filter, Frame, NanOrder, Scan, ScanCounter, Schema, Value, col};

use crate::judge::{has_order, order, random_filter};
use crate::model::{random_frame, rows_of};
use crate::support::{Rng, chunked, column, flat_types, frame, refused};

/// Twenty groups of 50 rows.
fn table() -> Frame {
    frame([column("id", "i32", 0..1000)]).rebalance(20).unwrap()
}

fn chunks_decoded(scan: Scan) -> u64 {
    let counter = ScanCounter::default();
    drop(scan.counter(&counter).to_frame().unwrap());
    counter.chunks_decoded()
}

#[test]
fn a_limit_stops_the_reading() {
    assert_eq!(chunks_decoded(table().scan().limit(0)), 0);
    assert_eq!(chunks_decoded(table().scan().limit(51)), 2);
    assert_eq!(chunks_decoded(table().scan().limit(5).reverse(true)), 1);
    let sevens = table().scan().filter((col("id") % 7).eq(0));
    assert_eq!(chunks_decoded(sevens.clone().limit(3)), 2);
    assert_eq!(sevens.limit(3).reverse(true).row_numbers().unwrap(), [994, 987, 980]);
}

#[test]
fn a_row_group_past_the_limit_cannot_fail() {
    let table = frame([chunked(DType::I64, &[&[1], &[2], &[i64::MAX]])]);
    let scan = table.scan().filter((col("x") + 1).gt(0));
    assert_eq!(scan.clone().limit(2).count().unwrap(), 2);
    refused!(scan.limit(3).count(), Invalid);
}

#[test]
fn partitions_are_about_equal() {
    let sizes = |scan: Scan, count| -> Vec<u64> {
        scan.partitions(count).unwrap().iter().map(|part| part.scan().count().unwrap()).collect()
    };
    assert_eq!(sizes(table().scan(), 3), [350, 300, 350]);
    assert_eq!(sizes(table().scan(), usize::MAX), [50; 20]);
    assert_eq!(sizes(table().scan().rows(40..160).reverse(true), 2), [60, 60]);
    assert_eq!(sizes(table().scan().limit(70), 9), [50, 20]);
    assert_eq!(sizes(table().scan().rows(7..7), 2), [0]);
    refused!(table().scan().partitions(0), Invalid);
    refused!(table().scan().columns(["di"]).partitions(1), UnknownColumn);
    refused!(table().scan().partitions(1).unwrap()[0].to_bytes(), Invalid);
}

#[test]
fn every_kind_of_scan_agrees_with_plain_vectors_whole_and_in_partitions() {
    for seed in 0..150 {
        let rng = &mut Rng(seed);
        let schema = Schema::new(["a", "b"].map(|name| Field::new(name, rng.dtype(1)))).unwrap();
        let (whole, rows) = random_frame(rng, &schema);
        let skipped = rng.below(rows.len() / 4 + 1);
        let (table, rows) = (whole.slice(skipped as u64..whole.len()).unwrap(), &rows[skipped..]);
        let (mut scan, mut expected) = (table.scan(), Vec::from_iter(0..table.len()));
        if !rows.is_empty() && rng.below(3) == 0 {
            expected = (0..rng.below(20)).map(|_| rng.below(rows.len()) as u64).collect();
            scan = scan.take(expected.clone());
        }
        if rng.below(3) == 0 {
            let range = rng.below(rows.len() / 2 + 1) as u64..table.len() - rng.below(rows.len() / 2 + 1) as u64;
            expected.retain(|row| range.contains(row));
            scan = scan.rows(range);
        }
        if rng.below(2) == 0 {
            let (filter, judge) = random_filter(rng, &schema, 1);
            expected.retain(|&row| judge(&rows[row as usize]) == Some(true));
            scan = scan.filter(filter);
        }
        if rng.below(2) == 0 {
            expected.reverse();
            scan = scan.reverse(true);
        }
        if rng.below(2) == 0 {
            let limit = rng.below(expected.len() + 3);
            expected.truncate(limit);
            scan = scan.limit(limit as u64);
        }
        let values: Vec<_> = expected.iter().map(|&row| rows[row as usize].clone()).collect();
        assert_eq!(scan.row_numbers().unwrap(), expected, "{scan:?}");
        assert_eq!(scan.count().unwrap(), expected.len() as u64, "{scan:?}");
        assert_eq!(rows_of(&scan.to_frame().unwrap()), values, "{scan:?}");
        let count = 1 + rng.below(5);
        let partitions = scan.partitions(count).unwrap();
        assert!((1..=count).contains(&partitions.len()));
        let frames = partitions.into_iter().flatten();
        assert_eq!(frames.flat_map(|part| rows_of(&part.unwrap())).collect::<Vec<_>>(), values, "{scan:?}");
    }
}

#[test]
fn statistics_hold_every_value_and_are_exact_when_they_say_so() {
    let (mut bounded, mut exact) = (0, 0);
    for (seed, dtype) in (0..).zip(flat_types().iter().cycle().take(200)) {
        let rng = &mut Rng(seed);
        let (mut table, _) = random_frame(rng, &Schema::new([Field::new("x", dtype.clone())]).unwrap());
        for _ in 0..table.len().min(3) {
            table.set("x", rng.below(table.len() as usize) as u64, rng.value(dtype)).unwrap();
        }
        let column = table.column("x").unwrap();
        let values = column.values().unwrap();
        for group in column.statistics().unwrap() {
            let values = &values[group.rows.start as usize..group.rows.end as usize];
            let na_count = values.iter().filter(|value| value.is_na()).count() as u64;
            assert!(na_count <= group.na_count && (na_count == group.na_count || !group.is_exact), "{group:?}");
            for value in values.iter().filter(|value| !value.is_na() && has_order(dtype)) {
                let is_nan = order(value, value).is_none();
                assert!(!is_nan || group.nan_count > 0, "{group:?}");
                for (bound, beyond) in [(&group.min, Ordering::Less), (&group.max, Ordering::Greater)] {
                    assert!(bound.as_ref().is_none_or(|bound| order(value, bound) != Some(beyond)), "{group:?}");
                    assert!(!group.is_exact || bound.as_ref() == Some(value), "{group:?}");
                    bounded += usize::from(bound.is_some());
                }
                exact += usize::from(group.is_exact);
            }
        }
    }
    assert!(bounded > 5000 && exact > 50, "{bounded} and {exact}");
    let cut = column("x", "utf8", ["aéééééé", "bééééé"]).statistics().unwrap();
    assert_eq!((&cut[0].min, &cut[0].max), (&Some("aééé".into()), &Some("bééê".into())));
}

#[test]
fn an_engine_is_told_what_is_exact_and_loses_no_row() {
    let table = frame([
        column("n", "i32", [1, 2, 3]),
        column("x", "f64", [1.0, f64::NAN, 3.0]),
        column("y", "f32", [0.1f32, 0.5, 3.0]),
        column("t", "categorical", ["a", "b", "É"]),
    ]);
    let cases: [(&str, bool, &[u64]); 17] = [
        ("n > 1 and t != 'b' or n is null", true, &[2]),
        ("x < 2 or x in (3, 4)", true, &[0, 2]),
        ("x != 1", true, &[1, 2]),
        ("x > 2", true, &[1, 2]),
        ("not x >= 2", true, &[0]),
        ("x between 0 and 2", true, &[0]),
        ("x = 'NaN'", false, &[0, 1, 2]),
        ("y > 0.5", true, &[2]),
        ("y > 0.1", false, &[0, 1, 2]),
        ("t like 'a%'", true, &[0]),
        ("t ilike 'a%'", false, &[0, 1, 2]),
        ("t > 'a'", false, &[0, 1, 2]),
        ("n < x", false, &[0, 1, 2]),
        ("n / 0 > 1 and n > 1", false, &[1, 2]),
        ("absent = 1 and n = 1", false, &[0]),
        ("absent = 1 or n = 1", false, &[0, 1, 2]),
        ("not (n = 'one' or n = 1)", false, &[1, 2]),
    ];
    type Case = (&'static str, bool, &'static [u64]);
    let by_other_rules: [(NanOrder, Case); 6] = [
        (NanOrder::Unordered, ("x > 2", true, &[2])),
        (NanOrder::Unordered, ("not x >= 2", true, &[0, 1])),
        (NanOrder::BySign, ("x < 2", false, &[0, 1])),
        (NanOrder::BySign, ("not x < 2", false, &[1, 2])),
        (NanOrder::BySign, ("y > 0.5", false, &[2])),
        (NanOrder::BySign, ("x != 1", true, &[1, 2])),
    ];
    for (nans, (text, is_exact, rows)) in cases.map(|case| (NanOrder::Greatest, case)).into_iter().chain(by_other_rules)
    {
        let pushdown = table.scan().pushdown(&Filter::parse(text).unwrap(), nans);
        let scan = pushdown.filter.into_iter().fold(table.scan(), Scan::filter);
        let scan = pushdown.skip_by.into_iter().fold(scan, Scan::skip_by);
        assert_eq!((pushdown.is_exact, &scan.row_numbers().unwrap()[..]), (is_exact, rows), "{text}");
    }
    let partly = table.scan().pushdown(&!col("n").eq(1).or(newchunk::Pushdown::unknown_test()), NanOrder::Greatest);
    assert_eq!((partly.is_exact, partly.filter.unwrap().to_string()), (false, col("n").ne(1).to_string()));
    assert!(!table.scan().pushdown(&col("n").eq(Value::List(vec![])), NanOrder::Greatest).is_exact);
}
