//! The constants of TensorFlow's and XLA's tests, by bits, through compression, serde and a store.

use newchunk::{Complex, DType, Native, Shape, Tensor, Value, bf16, f16};

use crate::support::{assert_refused, assert_survives, reopened, round_trips, store_of};

fn check<T: Native>(dims: &[u64], values: &[T]) {
    let raw = bytemuck::cast_slice(values);
    assert_survives(&Tensor::from_slice(dims, values).unwrap(), &T::dtype(), dims, raw);
    assert_eq!(Tensor::from_raw(T::dtype(), dims, raw).unwrap().to_raw().unwrap(), raw);
}

fn check_numeric<T: Native>(from: fn(u8) -> T) {
    let cases: [(&[u64], &[u8]); 8] = [
        (&[], &[42]),
        (&[0], &[]),
        (&[2], &[1, 2]),
        (&[5], &[7; 5]),
        (&[2, 3], &[1, 2, 3, 4, 5, 6]),
        (&[2, 3, 2], &[1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60]),
        (&[2, 1, 0], &[]),
        (&[1, 1, 1, 1], &[1]),
    ];
    cases.iter().for_each(|(dims, values)| check(dims, &Vec::from_iter(values.iter().copied().map(from))));
}

fn check_complex<T: Native>(from: fn(f32, f32) -> T) {
    let tens: [(u8, u8); 6] = [(10, 7), (20, 0), (30, 0), (40, 0), (50, 0), (60, 0)];
    let cases: [(&[u64], &[_]); 8] = [
        (&[], &[(42u8, 3u8)]),
        (&[0], &[]),
        (&[2], &[(0, 1), (2, 1)]),
        (&[50], &[(3, 4); 50]),
        (&[2, 3], &[(1, 0), (0, 2), (0, 7), (4, 0), (5, 0), (6, 0)]),
        (&[2, 3, 2], &[[(1, 0), (2, 0), (3, 0), (4, 6), (5, 0), (6, 0)], tens].concat()),
        (&[2, 1, 0], &[]),
        (&[1, 1, 1, 1], &[(1, 3)]),
    ];
    for (dims, values) in cases {
        check(dims, &Vec::from_iter(values.iter().map(|&(re, im)| from(re.into(), im.into()))));
    }
}

#[test]
fn integer_constants_keep_their_bits() {
    check_numeric(|n| n as i8);
    check_numeric(i16::from);
    check_numeric(i32::from);
    check_numeric(i64::from);
    check_numeric(u8::from);
    check_numeric(u16::from);
    check_numeric(u32::from);
    check_numeric(u64::from);
}

#[test]
fn float_constants_keep_their_bits() {
    check_numeric(f16::from);
    check_numeric(bf16::from);
    check_numeric(f32::from);
    check_numeric(f64::from);
}

#[test]
fn complex_constants_keep_their_bits() {
    check_numeric(|n| Complex::<f32>::new(n.into(), 0.0));
    check_numeric(|n| Complex::<f64>::new(n.into(), 0.0));
    check_complex(Complex::new);
    check_complex(|re, im| Complex::<f64>::new(re.into(), im.into()));
}

#[test]
fn extreme_values_keep_their_bits() {
    check(&[2, 3], &[0.0, -0.0, f64::from_bits(0x7ff8_0000_0000_0abc), f64::INFINITY, f64::MIN, 5e-324]);
    check(&[3], &[f32::from_bits(0xff80_0001), -0.0, f32::MAX]);
    check(&[2, 2], &[i64::MIN, i64::MAX, 0, -1]);
    check(&[3], &[true, false, true]);
}

#[test]
fn a_transaction_that_does_nothing_commits() {
    let tensor = Tensor::from_nested([1, 2]).unwrap();
    let (_folder, store) = store_of(&[("t", &tensor)]);
    store.begin().unwrap().commit().unwrap();
    store.verify().unwrap();
    assert_eq!(reopened(&store, "t").read::<i32>(&[]).unwrap(), [1, 2]);
}

#[test]
fn scalars_and_empty_shapes_stay_distinct() {
    let shapes: [&[u64]; 4] = [&[], &[0], &[2, 1, 0], &[1, 1, 1, 1]];
    let copies = shapes.map(|dims| round_trips(&Tensor::ones(DType::F32, dims).unwrap()));
    for (a, b) in (0..4).flat_map(|a| (0..4).map(move |b| (a, b))) {
        for (left, right) in copies[a].iter().zip(&copies[b]) {
            assert_eq!((left == right, left.shape() == right.shape()), (a == b, a == b), "{left:?} and {right:?}");
        }
    }
}

#[test]
fn zeros_read_back_at_every_position() {
    let zeros = [Value::I32(0), Value::F32(0.0), Value::F64(0.0), Value::I64(0), Value::Bool(false), Value::U8(0)];
    for (dtype, zero) in [DType::I32, DType::F32, DType::F64, DType::I64, DType::Bool, DType::U8].into_iter().zip(zeros)
    {
        for copy in round_trips(&Tensor::zeros(dtype, [2, 2]).unwrap()) {
            for index in [[0, 0], [0, 1], [1, 0], [1, 1]] {
                assert_eq!(copy.value(&index).unwrap(), zero);
            }
        }
    }
}

#[test]
fn there_are_no_zeros_of_strings_or_of_unknown_shapes() {
    assert_refused(Tensor::zeros(DType::Utf8, [2, 2]), "no zeros of utf8");
    assert_refused(Tensor::zeros(DType::Binary, [2, 2]), "no zeros of binary");
    assert_refused(Tensor::zeros(DType::I32, [2, -1]), "known shape, not [2, ?]");
    assert_refused(Tensor::zeros(DType::I32, Shape::unknown()), "known shape, not <unknown>");
}

#[test]
fn a_constant_takes_its_shape_from_nested_arrays() {
    let raw = bytemuck::cast_slice(&[1i32, 2, 3, 4]);
    assert_survives(&Tensor::from_nested([[1, 2], [3, 4]]).unwrap(), &DType::I32, &[2, 2], raw);
}

#[test]
fn a_buffer_must_suit_its_shape() {
    assert_refused(Tensor::from_slice([2, 2], &[1i32, 2, 3]), "12 bytes does not fit shape [2, 2] of i32");
    assert_refused(Tensor::from_slice([2, 2], &[1f32; 5]), "does not fit");
    assert_refused(Tensor::from_slice(Shape::scalar(), &[1f64; 2]), "does not fit");
    assert_refused(Tensor::from_slice([0], &[1i64]), "does not fit");
    assert_refused(Tensor::from_raw(DType::I32, [1], &[0; 5]), "5 bytes does not fit");
}

#[test]
fn raw_strings_have_offsets_and_varint_lengths() {
    let raw = [0, 0, 0, 0, 0, 0, 0, 0, 4, 1, 2, 3, 4];
    let scalar = Tensor::from_raw(DType::Binary, Shape::scalar(), &raw).unwrap();
    assert_eq!(scalar.get::<Vec<u8>>(&[]).unwrap(), [1, 2, 3, 4]);
    assert_survives(&scalar, &DType::Binary, &[], &raw);

    let long = "é".repeat(100);
    let raw = [&0u64.to_le_bytes()[..], &202u64.to_le_bytes(), &[0xc8, 1], long.as_bytes(), &[0]].concat();
    assert_survives(&Tensor::from_nested([&long[..], ""]).unwrap(), &DType::Utf8, &[2], &raw);
    assert_refused(Tensor::from_raw(DType::Utf8, [2], &raw[..raw.len() - 1]), "do not hold 2 strings");
    assert_refused(Tensor::from_raw(DType::Binary, [1], &raw), "do not hold 1 strings");
    assert_refused(Tensor::from_raw(DType::Utf8, [1], &[0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff]), "not UTF-8");
}
