//! Random operations on random frames, against plain vectors.

use newchunk::{Field, Filter, Frame, FrameBuilder, Scan, Schema, Value};

use crate::judge::random_filter;
use crate::support::Rng;

type Row = Vec<Value>;

pub fn random_frame(rng: &mut Rng, schema: &Schema) -> (Frame, Vec<Row>) {
    let group_rows = rng.pick(&[1, 2, 3, 7, 70, 200]);
    let row = |rng: &mut Rng| schema.fields().iter().map(|field| rng.value(field.dtype())).collect();
    let rows: Vec<Row> = (0..rng.below(group_rows * 3 + 8).min(260)).map(|_| row(rng)).collect();
    let mut builder = FrameBuilder::new(schema.clone()).with_group_rows(group_rows).unwrap();
    rows.iter().for_each(|row| builder.push_row(row).unwrap());
    (builder.finish().unwrap(), rows)
}

pub fn rows_of(frame: &Frame) -> Vec<Row> {
    let columns: Vec<Vec<Value>> = frame.columns().iter().map(|column| column.values().unwrap()).collect();
    (0..frame.len() as usize).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect()
}

fn pick_rows(rows: &[Row], numbers: &[u64]) -> Vec<Row> {
    numbers.iter().map(|&row| rows[row as usize].clone()).collect()
}

fn change(rng: &mut Rng, mut frame: Frame, mut rows: Vec<Row>) -> (Frame, Vec<Row>) {
    let (schema, len) = (frame.schema().clone(), rows.len());
    match if len == 0 { 0 } else { rng.below(8) } {
        0 => {
            let (more, more_rows) = random_frame(rng, &schema);
            (Frame::concat(&[frame, more]).unwrap(), [rows, more_rows].concat())
        }
        1 => {
            let (start, end) = (rng.below(len / 3 + 1), len - rng.below(len / 3 + 1));
            (frame.slice(start as u64..end as u64).unwrap(), rows[start..end].to_vec())
        }
        2 => {
            let numbers: Vec<u64> = (0..rng.below(len * 2)).map(|_| rng.below(len) as u64).collect();
            (frame.take(&numbers).unwrap(), pick_rows(&rows, &numbers))
        }
        3 => (frame.rebalance(1 + rng.below(9)).unwrap(), rows),
        4 => (serde_json::from_str(&serde_json::to_string(&frame).unwrap()).unwrap(), rows),
        _ => {
            let (before, rows_before) = (frame.clone(), rows.clone());
            for _ in 0..1 + rng.below(6) {
                let (row, at) = (rng.below(len), rng.below(schema.len()));
                rows[row][at] = rng.value(schema.fields()[at].dtype());
                frame.set(schema.fields()[at].name(), row as u64, &rows[row][at]).unwrap();
            }
            assert_eq!(rows_of(&before), rows_before, "an edit showed in a clone");
            (frame, rows)
        }
    }
}

pub fn check_filter(rng: &mut Rng, frame: &Frame, rows: &[Row]) {
    let depth = rng.below(3);
    let (filter, judge) = random_filter(rng, frame.schema(), depth);
    let passes = |row: &u64| judge(&rows[*row as usize]) == Some(true);
    let expected: Vec<u64> = (0..frame.len()).filter(passes).collect();
    let scan = frame.scan().filter(filter.clone());
    assert_eq!(scan.row_numbers().unwrap(), expected, "{filter} on {frame:?}");
    assert_eq!(scan.clone().skipping(false).row_numbers().unwrap(), expected, "{filter} on {frame:?}");
    let printed = Filter::parse(&filter.to_string()).unwrap();
    assert_eq!(frame.scan().filter(printed).row_numbers().unwrap(), expected, "{filter}, as printed, on {frame:?}");
    let kept = frame.scan().skip_by(filter.clone()).row_numbers().unwrap();
    assert!(expected.iter().all(|row| kept.contains(row)), "{filter} on {frame:?}");
    let pushdown = scan.pushdown(&filter, newchunk::NanOrder::Unordered);
    let kept = pushdown.filter.into_iter().fold(frame.scan(), Scan::filter).row_numbers().unwrap();
    assert!(expected.iter().all(|row| kept.contains(row)), "{filter}, pushed down, on {frame:?}");
    assert!(kept == expected || !pushdown.is_exact, "{filter}, pushed down, on {frame:?}");
    match rng.below(6) {
        0 => assert_eq!(rows_of(&scan.to_frame().unwrap()), pick_rows(rows, &expected)),
        1 => assert_eq!(
            scan.into_iter().flat_map(|part| rows_of(&part.unwrap())).collect::<Vec<_>>(),
            pick_rows(rows, &expected)
        ),
        2 if !rows.is_empty() => {
            let asked: Vec<u64> = (0..4).map(|_| rng.below(rows.len()) as u64).collect();
            let expected: Vec<u64> = asked.iter().copied().filter(passes).collect();
            assert_eq!(scan.take(asked).row_numbers().unwrap(), expected, "{filter} on {frame:?}");
        }
        _ => {}
    }
}

fn run(seed: u64, depth: usize) {
    let rng = &mut Rng(seed);
    let schema = Schema::new(["a", "b", "c"].map(|name| Field::new(name, rng.dtype(depth)))).unwrap();
    let (mut frame, mut rows) = random_frame(rng, &schema);
    for step in 0..8 {
        (frame, rows) = change(rng, frame, rows);
        assert_eq!(rows_of(&frame), rows, "seed {seed}, step {step}, {frame:?}");
        if !rows.is_empty() {
            let row = rng.below(rows.len());
            assert_eq!(frame.row(row as u64).unwrap(), rows[row], "seed {seed}, step {step}, {frame:?}");
        }
        (0..4).for_each(|_| check_filter(rng, &frame, &rows));
    }
}

#[test]
fn flat_frames_agree_with_plain_vectors() {
    (0..150).for_each(|seed| run(seed, 0));
}

#[test]
fn nested_frames_agree_with_plain_vectors() {
    (1000..1060).for_each(|seed| run(seed, 3));
}
