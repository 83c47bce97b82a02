//! The builder: its ways in, and reading and setting while it fills.

use newchunk::*;

use crate::support::*;

#[test]
fn it_is_read_and_set_while_it_fills() {
    for dtype in flat_types() {
        let mut expected = generated(&dtype, 3, 200, 10, 7);
        let mut rows = builder(&dtype, &expected);
        for row in (0..200).step_by(5) {
            expected[row] = if row % 10 == 0 { Value::Na } else { value_of(&dtype, row as u64 * 977) };
            rows.set(row, &expected[row]).unwrap();
        }
        rows.push_run(&expected[5], 3).unwrap();
        rows.push_nas(2).unwrap();
        expected.extend([vec![expected[5].clone(); 3], vec![Value::Na; 2]].concat());
        assert_eq!(rows_of(&rows), expected, "{dtype}");
        assert_holds(&rows.compress(), &expected);
    }
}

#[test]
fn numbers_convert_only_without_loss() {
    let mut integers = NewChunk::new(DType::I16);
    integers.push(7u64).unwrap();
    integers.push(-3.0).unwrap();
    integers.push_decimal(1200, -2).unwrap();
    for refused in [integers.push(1.5), integers.push(1 << 20), integers.push(-0.0), integers.push_decimal(15, -1)] {
        assert!(matches!(refused, Err(Error::Lossy { .. })), "{refused:?}");
    }
    assert_eq!(rows_of(&integers), values([7i16, -3, 12]));
    assert!(matches!(NewChunk::new(DType::F64).push((1i64 << 53) + 1), Err(Error::Lossy { .. })));

    assert!(matches!(NewChunk::new(DType::F64).push(f32::from_bits(0x7f80_0001)), Err(Error::Lossy { .. })));

    let mut cents = NewChunk::new(DType::Decimal128 { precision: 5, scale: 2 });
    cents.push_decimal(3, -1).unwrap();
    cents.push(19.99).unwrap();
    assert!(matches!(cents.push(1000), Err(Error::Lossy { .. })));
    assert_eq!([0, 1].map(|row| cents.get::<i128>(row).unwrap()), [Some(30), Some(1999)]);
}

#[test]
fn a_slice_of_decimals_is_their_digits_in_chunks_and_columns_alike() {
    let cents = DType::Decimal128 { precision: 10, scale: 2 };
    let (mut chunk, mut column) =
        (NewChunk::new(cents.clone()), ColumnBuilder::new(Field::new("price", cents)).unwrap());
    chunk.extend_from_slice(&[150i128]).unwrap();
    column.extend_from_slice(&[150i128]).unwrap();
    assert_eq!(chunk.value(0).unwrap(), Value::Decimal128(150, 2));
    assert_eq!(column.finish().unwrap().value(0).unwrap(), Value::Decimal128(150, 2));
}

#[test]
fn slices_go_in_and_come_out() {
    let (flags, ticks): (Vec<bool>, Vec<i64>) = (0..3000).map(|row| (row % 3 == 0, row * row)).unzip();
    let mut rows = NewChunk::new(DType::Duration(TimeUnit::Second));
    rows.extend_from_slice(&ticks).unwrap();
    let mut decoded = vec![0i64; 1500];
    rows.compress().decode_into(1001..2501, &mut decoded).unwrap();
    assert_eq!(decoded, ticks[1001..2501]);

    let mut rows = NewChunk::new(DType::Bool);
    rows.extend_from_slice(&flags).unwrap();
    rows.push_na().unwrap();
    let chunk = rows.compress();
    assert!(chunk.iter::<bool>().unwrap().map(Result::unwrap).eq(flags.into_iter().map(Some).chain([None])));
    assert_eq!(chunk.na_mask(2990..3001).unwrap().iter_ones().collect::<Vec<_>>(), [10]);
}
