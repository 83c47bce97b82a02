//! Inputs on which other column stores have lost values, under every codec.

use newchunk::bitvec::prelude::*;
use newchunk::*;

use crate::support::*;

#[test]
fn the_two_zeros_stay_apart() {
    round_trip(&DType::F64, &values([2.25, -0.0, 7.5].repeat(1000)));
    round_trip(&DType::F64, &values([[0.0; 300], [-0.0; 300]].concat().into_iter().chain([4.0])));
    round_trip(&DType::F32, &values([0.0f32, 0.0, -0.0]));
    round_trip(&DType::F64, &values([-0.0, 6.5, 0.0].repeat(400)));
    assert_eq!(round_trip(&DType::F64, &values([-0.0; 64])).nonzero::<f64>().unwrap().count(), 64);
}

#[test]
fn nans_and_infinities_keep_their_bits() {
    round_trip(
        &DType::F64,
        &values([0.1, f64::INFINITY, f64::NEG_INFINITY, 0.2, f64::from_bits(0x7ff8_0000_0000_0abc)]),
    );
    round_trip(&DType::F32, &values([0.1, f32::from_bits(0x7f80_0001), f32::from_bits(0xffc0_0abc)]));
    assert_ne!(codec(&round_trip(&DType::F64, &values([8.0, 8.0, f64::NAN, 8.0]))), "constant");
}

#[test]
fn an_exception_among_decimals_is_seen_by_every_read() {
    let prices =
        values((0..2000).map(|row| if row == 77 { 2f64.sqrt() } else { f64::from(row * 7919 % 10_007) / 100.0 }));
    let chunk = Chunk::from_bytes(round_trip(&DType::F64, &prices).to_bytes()).unwrap();
    assert_eq!(codec(&chunk), "decimal");
    assert_eq!(chunk.get::<f64>(77).unwrap(), Some(2f64.sqrt()));
    assert_eq!(chunk.iter::<f64>().unwrap().nth(77).unwrap().unwrap(), Some(2f64.sqrt()));
    assert_eq!(rows_of(&extracted(&chunk, &[77, 3, 77])), [77, 3, 77].map(|row| prices[row].clone()));
}

#[test]
fn ranges_that_overflow() {
    round_trip(&DType::I64, &values([Some(i64::MIN), None, Some(i64::MIN + 3)]));
    round_trip(&DType::I64, &values([i64::MIN, i64::MAX]));
    round_trip(&DType::U64, &values([9u64, 9 + (1 << 35), 10]));
    round_trip(&DType::I64, &values([0, i64::MAX, i64::MIN, 1].repeat(64)));
    let packed = ["bitpack", "delta", "patched", "entropy"].map(|name| CompressOptions::default().with_codec(name));
    for width in 0..=64 {
        let field = |row: u64| row.wrapping_mul(0x9e37_79b9_7f4a_7c15).unbounded_shr(64 - width);
        round_trip_under(&packed, &DType::U64, &values((0..300).map(field)));
    }
}

#[test]
fn wrapped_differences_do_not_leak_into_a_wider_type() {
    let chunk = builder(&DType::U8, &values([250u8, 4]))
        .compress_with(&CompressOptions::default().with_codec("delta"))
        .unwrap();
    assert_eq!(
        [0, 1].map(|row| chunk.value(row).unwrap().cast(&DType::U32).unwrap()),
        [Value::U32(250), Value::U32(4)]
    );
}

#[test]
fn what_lies_under_an_na_has_no_effect() {
    let mut masked = NewChunk::new(DType::I32);
    masked.extend_masked(&[10, 999_999, 12, 13], &bits![u64, Lsb0; 1, 1, 0, 1, 0, 0][2..]).unwrap();
    let expected = values([Some(10), None, Some(12), Some(13)]);
    for options in every_choice() {
        let bytes = |builder: &NewChunk| compressed(builder, &options).map(|chunk| chunk.to_bytes());
        assert_eq!(bytes(&masked), bytes(&builder(&DType::I32, &expected)));
    }
    round_trip(&DType::I32, &expected);
}

#[test]
fn no_rows() {
    for dtype in flat_types() {
        let chunk = round_trip(&dtype, &[]);
        assert_eq!(Chunk::from_bytes(chunk.to_bytes()).unwrap().dtype(), &dtype);
        let some = builder(&dtype, &generated(&dtype, 3, 10, 20, 1)).compress();
        assert_eq!(extracted(&some, &[0; 0]).compress().to_bytes(), chunk.to_bytes());
    }
}
