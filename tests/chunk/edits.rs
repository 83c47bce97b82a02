//! Sets: the three outcomes, and that no other row or holder ever changes.

use newchunk::*;

use crate::support::*;

/// Applies the sets under every codec, then checks that compressing again keeps the values.
fn after_sets(dtype: DType, mut expected: Vec<Value>, sets: &[(usize, Value)]) {
    let start = builder(&dtype, &expected);
    sets.iter().for_each(|(row, value)| expected[*row] = value.cast(&dtype).unwrap());
    for mut chunk in every_choice().iter().filter_map(|options| compressed(&start, options)) {
        let before = chunk.clone();
        sets.iter().for_each(|(row, value)| _ = chunk.set(*row, value).unwrap());
        assert_holds(&chunk, &expected);
        assert_holds(&before, &rows_of(&start));
        assert_eq!(
            extracted(&chunk, 0..chunk.len()).compress().to_bytes(),
            builder(&dtype, &expected).compress().to_bytes()
        );
    }
}

#[test]
fn constants_stop_being_constant() {
    after_sets(DType::F64, vec![Value::Na; 40], &[(39, 342.34.into())]);
    after_sets(DType::I64, vec![Value::Na; 40], &[(39, 342.into())]);
    after_sets(DType::F64, values([2.5; 40]), &[(39, Value::Na), (38, 9.9999.into())]);
    after_sets(DType::F64, values([12345.0; 40]), &[(39, 0.1.into())]);
    after_sets(DType::I64, values([4i64; 40]), &[(39, Value::Na)]);
    after_sets(DType::I64, values([0i64; 4]), &[(0, 0.into()), (1, 1.into()), (2, 2.into()), (3, 3.into())]);
    after_sets(DType::Utf8, values(["a"; 9]), &[(0, Value::Na), (1, "other".into()), (2, "".into())]);
}

#[test]
fn no_value_is_a_sentinel() {
    let rows = values([None].into_iter().chain((1..600).map(|row| Some(row % 254i64))));
    after_sets(DType::I64, rows, &[(599, 256.into()), (598, 255.into()), (597, i64::MIN.into())]);
    after_sets(DType::F64, values((0..1024).map(|row| f64::from(row % 2))), &[(5, Value::Na), (6, f64::NAN.into())]);
}

#[test]
fn nas_leave_their_neighbours() {
    for scale in [1, 250, 30_000, 1 << 30, 1i64 << 58] {
        after_sets(
            DType::I64,
            values((0..15).map(|row| (row * 7 % 15 - 3) * scale)),
            &[1, 5, 2].map(|row| (row, Value::Na)),
        );
    }
    after_sets(DType::F64, generated(&DType::F64, 9, 15, 0, 1), &[1, 5, 2].map(|row| (row, Value::Na)));
}

#[test]
fn flags_take_integers_and_floats() {
    let sets = (0..1024)
        .map(|row| (row * 5 % 1024, [Value::Na, 0.into(), 1.into(), 0.0.into(), 1.0.into()][row % 7 % 5].clone()));
    after_sets(DType::Bool, generated(&DType::Bool, 2, 1024, 30, 2), &sets.collect::<Vec<_>>());
}

#[test]
fn large_integers_are_not_rounded() {
    for len in [100, 10_000] {
        let mut chunk = builder(&DType::I64, &values(vec![0i64; len])).compress();
        let expected = values((0..len as i64).map(|row| 1485333188427000000 + row));
        expected.iter().enumerate().for_each(|(row, value)| _ = chunk.set(row, value).unwrap());
        assert_holds(&chunk, &expected);
    }
}

#[test]
fn the_outcome_says_what_was_done() {
    let mut expected = values((0..1000i64).map(|row| row * row % 251));
    let mut chunk = builder(&DType::I64, &expected).compress();
    assert_eq!(chunk.set(0, 7).unwrap(), SetOutcome::InPlace);
    assert!(!chunk.try_set_in_place(1, 1 << 20).unwrap());
    assert_eq!(chunk.get::<i64>(1).unwrap(), Some(1));
    assert_eq!(chunk.set_na(1).unwrap(), SetOutcome::Patched);
    assert_eq!((chunk.set(1, 1).unwrap(), chunk.na_count()), (SetOutcome::InPlace, 0));

    let outcomes: Vec<_> = (10..26).map(|row| chunk.set(row, -5000).unwrap()).collect();
    assert_eq!(outcomes, [&[SetOutcome::Patched; 15][..], &[SetOutcome::Reencoded]].concat());
    expected[0] = 7i64.into();
    expected[10..26].fill((-5000i64).into());
    assert_eq!(chunk.to_bytes(), builder(&DType::I64, &expected).compress().to_bytes());
}

#[test]
fn a_value_of_several_lanes_is_set_whole_or_not_at_all() {
    let interval = |months, nanos| Interval { months, days: 0, nanos };
    let expected = values((0..100).map(|row| interval(row * 7 % 16, i64::from(row * 3 % 16))));
    let mut chunk =
        builder(&DType::Interval, &expected).compress_with(&CompressOptions::default().with_codec("bitpack")).unwrap();
    assert!(!chunk.try_set_in_place(0, interval(9, 1 << 40)).unwrap());
    assert_holds(&chunk, &expected);
    assert!(chunk.try_set_in_place(0, interval(9, 9)).unwrap());
    assert_eq!(chunk.get::<Interval>(0).unwrap(), Some(interval(9, 9)));
}
