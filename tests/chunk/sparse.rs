//! Chunks that are mostly zeros or mostly NAs.

use std::f64::consts::{E, PI};

use newchunk::limits::MAX_CHUNK_ROWS;
use newchunk::*;

use crate::support::*;

fn stored_rows(chunk: &Chunk) -> Vec<usize> {
    chunk.nonzero::<f64>().unwrap().map(|(row, _)| row).collect()
}

#[test]
fn the_walk_visits_only_other_rows() {
    let zeros = values([0.0; 1000]);
    assert_eq!(stored_rows(&round_trip(&DType::F64, &[&values([PI])[..], &zeros, &values([PI])].concat())), [0, 1001]);
    let mut chunk = round_trip(&DType::F64, &[&zeros[..], &values([PI]), &zeros, &values([E])].concat());
    assert_eq!((codec(&chunk).as_str(), stored_rows(&chunk)), ("sparse", vec![1000, 2001]));
    chunk.set(1000, 0.0).unwrap();
    chunk.set(3, -0.0).unwrap();
    assert_eq!(stored_rows(&chunk), [3, 2001]);
}

#[test]
fn a_million_fillers_cost_nothing() {
    for filler in [Value::F64(0.0), Value::Na] {
        let head = [values([PI, f64::MAX, 5e-324]), vec![filler.clone(); 5], values([E])].concat();
        let mut long = builder(&DType::F64, &head);
        long.push_run(&filler, 1_000_000).unwrap();
        for preset in PRESETS {
            let chunk = long.compress_with(&preset.into()).unwrap();
            assert_eq!(stored_rows(&chunk), [0, 1, 2, 8]);
            assert!(chunk.byte_len() < 64, "{}", chunk.codec_tree().unwrap());
        }
        let dense_again = [head, vec![filler; 512], generated(&DType::F64, 9, 1024, 0, 3), vec![Value::Na]].concat();
        assert_eq!(round_trip(&DType::F64, &dense_again).len(), 1546);
    }
}

#[test]
fn nas_among_zeros_stay_nas() {
    let row = |row: i32| (!(34..=37).contains(&row)).then_some(if row % 9 == 8 { row % 13 + 1 } else { 0 });
    round_trip(&DType::I32, &values((0..400).map(row)));
    round_trip(&DType::F64, &values((0..400).map(|n| row(n).map(f64::from))));
}

#[test]
fn every_width_of_value_at_every_distance() {
    let kinds: [fn(usize) -> f64; 4] =
        [|_| 1.0, |row| (row * 61) as f64 - 30_000.5, |row| (row as f32).sqrt().into(), |row| (row as f64).exp2() * E];
    let cases = kinds.into_iter().zip([0, 60_000, MAX_CHUNK_ROWS - 1024, 0]);
    for ((stored, lead), filler) in cases.flat_map(|case| [(case, Some(0.0)), (case, None)]) {
        let at = |row: usize| {
            row.checked_sub(lead).filter(|row| row * row % 97 % 11 == 1).map(|row| stored(row % 900)).or(filler)
        };
        let mut all = NewChunk::new(DType::F64);
        all.push_run(filler, lead).unwrap();
        (lead..lead + 1024).for_each(|row| all.push(at(row)).unwrap());
        let (chunk, tail) = (all.compress(), lead..lead + 1024);

        let others: Vec<usize> = tail.clone().filter(|&row| at(row) != filler).collect();
        assert!(others.len() > 50 && chunk.byte_len() < 12 * others.len());
        assert_eq!(
            chunk.nonzero().unwrap().collect::<Vec<_>>(),
            others.iter().map(|&row| (row, at(row).unwrap())).collect::<Vec<_>>()
        );
        tail.clone().rev().for_each(|row| assert_eq!(chunk.get::<f64>(row).unwrap(), at(row)));
        let mut decoded = [0.0; 1024];
        chunk.decode_into_or(tail.clone(), &mut decoded, -1.0).unwrap();
        assert!(decoded.into_iter().eq(tail.clone().map(|row| at(row).unwrap_or(-1.0))));

        let direct =
            |rows: &[usize]| builder(&DType::F64, &values(rows.iter().map(|&row| at(row)))).compress().to_bytes();
        let merged: Vec<usize> = tail.filter(|row| row % 8 == 0 || others.contains(row)).collect();
        assert_eq!(extracted(&chunk, &merged).compress().to_bytes(), direct(&merged));
        assert_eq!(
            extracted(&chunk, lead + 128..lead + 512).compress().to_bytes(),
            direct(&Vec::from_iter(lead + 128..lead + 512))
        );
    }
}

#[test]
fn a_set_changes_what_is_stored() {
    let mut chunk =
        builder(&DType::F64, &[values([0.0; 500]), values([Some(3.5), Some(0.0), None, Some(0.0)])].concat())
            .compress();
    chunk.set(500, 0.0).unwrap();
    let again = extracted(&chunk, 0..504).compress();
    assert_eq!((stored_rows(&again).len(), again.na_count(), codec(&again).as_str()), (0, 1, "constant"));

    let tail = values([Some(3.5), None, None, Some(0.0), Some(0.0)]);
    let mut chunk = builder(&DType::F64, &[vec![Value::Na; 500], tail].concat()).compress();
    assert_eq!(chunk.len() - chunk.na_count(), 3);
    chunk.set(502, 0.0).unwrap();
    assert_eq!((chunk.len() - chunk.na_count(), stored_rows(&chunk)), (4, vec![500]));
}
