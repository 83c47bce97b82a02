use std::collections::BTreeMap;

use newchunk::{DType, Error, Shape, Tensor, TensorOptions, TimeUnit, Value};

use crate::support::{assert_refused, counting, round_trips, slices};

#[test]
fn constants_take_no_tiles_at_any_size() {
    let huge = [1_000_000_000u64, 1_000_000_000];
    let constants = [
        (Tensor::zeros(DType::F64, huge), Value::F64(0.0)),
        (Tensor::ones(DType::Bool, huge), Value::Bool(true)),
        (Tensor::full(huge, "none".to_owned()), Value::from("none")),
    ];
    for (tensor, expected) in constants {
        let tensor = tensor.unwrap();
        assert_eq!(tensor.value(&[999_999_999, 5]).unwrap(), expected);
        assert_eq!(tensor.read_values(&slices("-2:,7")).unwrap(), [expected.clone(), expected]);
        assert_eq!(tensor.reshape([-1]).unwrap().stored_tiles().unwrap(), 0);
        assert_eq!(tensor, tensor.retile(&[3, 7]).unwrap());
        assert_refused(tensor.to_raw(), "do not fit in memory");
        assert_refused(tensor.read_values(&[]), "do not fit in memory");
    }
    assert_ne!(Tensor::zeros(DType::U8, huge).unwrap(), Tensor::ones(DType::U8, huge).unwrap());
}

#[test]
fn nested_vectors_give_their_shape() {
    let words = Tensor::from_nested(vec![["a", "b"], ["", "dé"]]).unwrap();
    assert_eq!((words.dims(), words.get::<String>(&[1, 1]).unwrap().as_str()), (&[2, 2][..], "dé"));
    assert_eq!(Tensor::from_nested(Vec::<[f32; 3]>::new()).unwrap().dims(), [0, 3]);
    assert_eq!(Tensor::from_nested(7u8).unwrap(), Tensor::scalar(7u8).unwrap());
    assert_refused(Tensor::from_nested(vec![vec![1, 2], vec![3]]), "ragged: lengths 2 and 1");
}

#[test]
fn shapes_and_types_that_no_tensor_has_are_refused() {
    assert_refused(Tensor::zeros(DType::U8, [1u64 << 32, 1 << 32]), "overflows");
    assert_refused(Tensor::zeros(DType::U8, [0, 1u64 << 62, 1 << 62]), "overflows");
    assert_refused(Tensor::from_slice([1u64 << 62], &[1u64]), "does not fit");
    assert_refused(Tensor::zeros(DType::Categorical, [1]), "a tensor of categorical");
    assert_refused(Tensor::ones(DType::Utf8, [1]), "no ones of utf8");
    assert_refused(Tensor::from_raw(DType::Bool, [2], &[1, 2]), "other than 0 or 1");
    let tiled = |tile: &[u64]| Tensor::new(DType::U8, [4, 4], &TensorOptions::default().with_tile_shape(tile));
    assert_refused(tiled(&[4]), "for each axis");
    assert_refused(tiled(&[4, 0]), "positive extent");
    assert!(matches!(tiled(&[1 << 40, 1 << 40]), Err(Error::Limit { .. })));
}

#[test]
fn a_refused_write_changes_nothing() {
    let mut tensor = counting(&[4, 6], &[3, 4]);
    assert!(matches!(tensor.set(&[4, 0], 1), Err(Error::OutOfRange { index: 4, len: 4, .. })));
    assert!(matches!(tensor.get::<i32>(&[0, 6]), Err(Error::OutOfRange { index: 6, len: 6, .. })));
    assert!(matches!(tensor.get::<f32>(&[0, 0]), Err(Error::WrongType { .. })));
    assert!(matches!(tensor.set(&[0, 0], 1.5), Err(Error::Lossy { .. })));
    assert!(matches!(tensor.write(&slices("0,0"), &[1u32]), Err(Error::WrongType { .. })));
    assert_refused(tensor.set(&[0], 1), "1 indices for a tensor of shape [4, 6]");
    assert_refused(tensor.set(&[0, 0], Value::Na), "cannot hold NA");
    assert_refused(tensor.fill_slice(&slices("-5"), 1), "index -5 is out of range for a length of 4");
    assert_refused(tensor.fill_slice(&slices("0,0,0"), 1), "3 indices");
    assert_refused(tensor.fill_slice(&slices("::0"), 1), "cannot be zero");
    assert_refused(tensor.write(&slices("0"), &[1; 5]), "does not fit");
    assert_refused(tensor.write_values(&slices("0,:2"), &[1.into(), "x".into()]), "found text");
    assert_refused(tensor.assign(&slices("0"), &counting(&[1, 6], &[1, 6])), "does not fit [6]");
    assert_refused(tensor.append(&counting(&[1, 5], &[1, 5])), "cannot be appended");
    assert_refused(tensor.append(&Tensor::zeros(DType::I64, [1, 6]).unwrap()), "expected i32, found i64");
    assert_refused(tensor.append(&Tensor::zeros(DType::I32, [i64::MAX / 6, 6]).unwrap()), "overflows");
    assert_eq!((tensor.dims(), tensor.read::<i32>(&[]).unwrap()), (&[4, 6][..], Vec::from_iter(1..=24)));
}

#[test]
fn a_write_that_fails_half_way_changes_nothing() {
    let mut tensor = Tensor::full([4], "a".to_owned()).unwrap().retile(&[1 << 20]).unwrap();
    tensor.set(&[1], "b").unwrap();
    let too_long = Tensor::full([1 << 21], "x".repeat(1 << 10)).unwrap();
    assert!(matches!(tensor.append(&too_long), Err(Error::Limit { .. })));
    assert_eq!(tensor.read_values(&[]).unwrap(), ["a", "b", "a", "a"].map(Value::from));
}

#[test]
fn extreme_slices_are_cut_to_fit() {
    let tensor = counting(&[5], &[2]);
    let read = |text: String| tensor.read::<i32>(&slices(&text)).unwrap();
    assert_eq!(read(format!("{}:{}", i64::MIN, i64::MAX)), [1, 2, 3, 4, 5]);
    assert_eq!(read(format!("::{}", i64::MAX)), [1]);
    assert_eq!(read(format!("{}:{}:{}", i64::MAX, i64::MIN, i64::MIN)), [5]);
    assert_eq!(read("3:1".into()), [0; 0]);
}

#[test]
fn reshape_works_out_one_unknown_extent() {
    let tensor = counting(&[4, 6], &[3, 4]);
    assert_eq!(tensor.reshape([2, -1, 3]).unwrap().dims(), [2, 4, 3]);
    assert_eq!(counting(&[1, 1], &[1, 1]).reshape(Shape::scalar()).unwrap(), Tensor::scalar(1).unwrap());
    for shape in [[5, 5], [-1, 5], [-1, -1], [-1, 0]] {
        assert_refused(tensor.reshape(shape), "cannot take shape");
    }
}

#[test]
fn equality_is_by_bits_whatever_the_tiles_and_fill() {
    let of = |values: [f64; 2]| Tensor::from_nested(values).unwrap();
    assert_eq!(of([f64::NAN, 1.0]), of([f64::NAN, 1.0]).retile(&[1]).unwrap());
    assert_eq!(of([1.0, 1.0]), Tensor::ones(DType::F64, [2]).unwrap());
    assert_ne!(of([0.0, 1.0]), of([-0.0, 1.0]));
    assert_ne!(Tensor::zeros(DType::I32, [2]).unwrap(), Tensor::zeros(DType::U32, [2]).unwrap());
}

#[test]
fn clones_do_not_see_each_others_writes() {
    let mut tensor = counting(&[4], &[4]);
    let before = tensor.clone();
    tensor.set(&[2], 2).unwrap();
    assert_eq!((before.get::<i32>(&[2]).unwrap(), tensor.get::<i32>(&[2]).unwrap()), (3, 2));
}

#[test]
fn metadata_and_times_survive() {
    let dtype = DType::Timestamp(TimeUnit::Second, Some("UTC".into()));
    let mut tensor = Tensor::from_raw(dtype.clone(), [1], &86_400i64.to_le_bytes()).unwrap();
    tensor.set_metadata(BTreeMap::from([("units".into(), "s".into())]));
    for copy in round_trips(&tensor) {
        assert_eq!((copy.dtype(), copy.get::<i64>(&[0]).unwrap()), (&dtype, 86_400));
        assert_eq!(copy.metadata()["units"], "s");
    }
}

#[test]
fn damaged_bytes_give_an_error_and_never_a_panic() {
    let mut tensor = counting(&[9, 40], &[8, 40]);
    tensor.fill_slice(&slices("1:,"), 0).and_then(|()| tensor.fill_slice(&slices("0,3:"), 0)).unwrap();
    tensor.fill_slice(&slices("8,::2"), 5).unwrap();
    let bytes = tensor.to_bytes().unwrap();
    for len in 0..bytes.len() {
        assert!(Tensor::from_bytes(&bytes[..len]).is_err());
    }
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(Tensor::from_bytes(&damaged).is_err());
        // With the checksum repaired, the parser meets the damage.
        let (content, checksum) = damaged.split_last_chunk_mut().unwrap();
        *checksum = crc32c::crc32c(content).to_le_bytes();
        if let Ok(values) = Tensor::from_bytes(&damaged).and_then(|tensor| tensor.read_values(&slices(":9,:40"))) {
            assert!(values.len() <= 360);
        }
    }
}

#[cfg(feature = "ndarray-0_17")]
#[test]
fn ndarray_converts_both_ways() {
    let array = ndarray::array![[1.5f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    assert_eq!(Tensor::from_ndarray(&array).unwrap().to_ndarray::<f32>().unwrap(), array.clone().into_dyn());
    let transposed = Tensor::from_ndarray(&array.t()).unwrap();
    assert_eq!(transposed, Tensor::from_nested([[1.5f32, 4.0], [2.0, 5.0], [3.0, 6.0]]).unwrap());
    assert!(matches!(transposed.to_ndarray::<f64>(), Err(Error::WrongType { .. })));

    let words = array.map(f32::to_string).into_dyn();
    assert_eq!(Tensor::from_string_ndarray(&words).unwrap().to_string_ndarray().unwrap(), words);
}
