//! Nine awkward doubles in 150 rows: the case that H2O's dictionary chunk was tested with.

use newchunk::*;

use crate::support::*;

pub const NINE: [f64; 9] =
    [f64::NAN, 5e-324, f64::INFINITY, f64::NEG_INFINITY, -3.1415926e-118, 0.0, 23423423.234234234, 1.03e214, f64::MAX];
const ROWS: &str = "012345678 012345678 012345678 4012345678 012345678 0612345678 012345678 0172345678 \
                    012345678 0123445678 0612345678 012345678 012345678 012345678 012345678 012345678";

#[test]
fn it_is_a_small_dictionary_that_is_set_in_place() {
    let mut expected = values(ROWS.chars().filter_map(|digit| Some(NINE[digit.to_digit(10)? as usize])));
    expected.push(Value::Na);
    assert_eq!(expected.len(), 150);

    let mut chunk = builder(&DType::F64, &expected).compress();
    assert_eq!(chunk.codec_tree().unwrap().summary(), "dict(bitpack)");
    assert!(chunk.to_bytes().len() <= 220, "{} bytes", chunk.to_bytes().len());
    assert_holds(&chunk, &expected);
    assert!(chunk.get::<f64>(0).unwrap().unwrap().is_nan() && !chunk.is_na(0).unwrap() && chunk.is_na(149).unwrap());

    let copy: Chunk = serde_json::from_str(&serde_json::to_string(&chunk).unwrap()).unwrap();
    assert_eq!(copy.codec_tree().unwrap(), chunk.codec_tree().unwrap());
    assert_holds(&copy, &expected);

    let before = chunk.clone();
    assert_eq!(chunk.get::<f64>(148).unwrap(), Some(f64::MAX));
    assert_eq!(chunk.set(148, NINE[4]).unwrap(), SetOutcome::InPlace);
    assert_holds(&before, &expected);
    expected[148] = NINE[4].into();
    assert_holds(&chunk, &expected);

    let rows = extracted(&chunk, 0..150);
    assert_eq!(rows_of(&rows), expected);
    assert_eq!(rows.compress().to_bytes(), chunk.to_bytes());
}

#[test]
fn a_neighbour_of_an_entry_is_not_that_entry() {
    let mut chunk = builder(&DType::F64, &values([1.5, 1e300, -7e-200].repeat(100))).compress();
    assert_eq!(codec(&chunk), "dict");
    assert!(!chunk.try_set_in_place(1, 1.5f64.next_up()).unwrap());
    assert_eq!(chunk.set(1, 1.5f64.next_up()).unwrap(), SetOutcome::Patched);
    assert_eq!(chunk.get::<f64>(1).unwrap(), Some(1.5f64.next_up()));
}
