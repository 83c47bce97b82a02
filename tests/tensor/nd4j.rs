use newchunk::tensor::{ArrayKind, ArrayOptions, ElementType, ShapeInfo, Space, SparseFormat};
use newchunk::{Complex, DType, Tensor, Value};

use crate::support::{assert_refused, assert_survives, round_trips};

type O = ArrayOptions;

/// The options in the shape-info array of a row-major 5 by 5 array, after serde.
fn options(flags: u64) -> ArrayOptions {
    let words = [2, 5, 5, 5, 1, flags as i64, 1, 99];
    let info = ShapeInfo::from_words(&words).unwrap();
    assert_eq!(info.to_words(), words);
    serde_json::from_str(&serde_json::to_string(&info.options()).unwrap()).unwrap()
}

#[test]
fn flags_have_their_later_values() {
    assert_eq!([O::SPARSE, O::COMPRESSED, O::EMPTY, O::RAGGED, O::CSR, O::CSC, O::COO], [2, 4, 8, 16, 32, 64, 128]);
    assert_eq!(
        [O::COMPLEX, O::QUANTIZED, O::BHALF, O::HALF, O::FLOAT, O::DOUBLE],
        [512, 1024, 2048, 4096, 8192, 16384]
    );
    assert_eq!([O::CHAR, O::SHORT, O::INT, O::LONG, O::BOOL], [32768, 65536, 131072, 262144, 524288]);
    assert_eq!([O::UTF8, O::UTF16, O::UTF32], [1048576, 4194304, 16777216]);
    assert_eq!([O::EXTRAS, O::UNSIGNED, O::HAS_PADDED_BUFFER], [2097152, 8388608, 33554432]);
}

#[test]
fn plain_words_answer_as_in_nd4j() {
    assert!(options(1).is_new_format() && !options(1).is_sparse());
    assert!(options(2).is_new_format() && options(2).is_sparse());
    assert!(options(258).is_new_format() && options(258).is_sparse());
    assert_eq!(options(258).space(), Space::Continuous);
    assert_eq!((options(0).flags(), options(0).space()), (0, Space::Continuous));
    assert!(!options(0).is_new_format());
    assert!(options(258).has(2 | 256) && !options(258).has(2 | 4));
}

#[test]
fn combined_flags_answer_as_in_nd4j() {
    let quantized = options(0).with_flags(O::HALF).with_flags(O::QUANTIZED);
    assert!(!quantized.is_sparse());
    assert_eq!(quantized.element_type().unwrap(), ElementType::F16);
    assert_eq!((quantized.kind(), quantized.space()), (ArrayKind::Dense, Space::Quantized));

    let sparse = options(O::SPARSE | O::INT | O::CSC);
    assert!(sparse.is_sparse());
    assert_eq!(
        (sparse.element_type().unwrap(), sparse.sparse_format().unwrap()),
        (ElementType::I32, SparseFormat::Csc)
    );

    let empty = options(O::EMPTY | O::INT | O::CSC);
    assert_eq!(empty.kind(), ArrayKind::Empty);
    assert_refused(empty.sparse_format(), "not sparse");
}

#[test]
fn precedence_settles_contradictions() {
    /// What the flags mean as they are cleared one by one, from the first.
    fn meanings<T>(flags: &[u64], always: u64, query: fn(ArrayOptions) -> T) -> Vec<T> {
        (0..=flags.len()).map(|cleared| query(options(always | flags[cleared..].iter().sum::<u64>()))).collect()
    }
    assert_eq!(meanings(&[O::SPARSE, O::COMPRESSED, O::EMPTY, O::RAGGED], 0, |o| o.kind() as u8), [2, 3, 4, 5, 1]);
    assert_eq!(meanings(&[O::QUANTIZED, O::COMPLEX], 0, |o| o.space() as u8), [3, 2, 1]);
    assert_eq!(meanings(&[O::CSC, O::CSR, O::COO], O::SPARSE, |o| o.sparse_format().unwrap().code()), [2, 1, 3, 4]);

    use ElementType::*;
    let types = [
        O::FLOAT,
        O::DOUBLE,
        O::HALF,
        O::BHALF,
        O::BOOL,
        O::CHAR,
        O::SHORT,
        O::INT,
        O::LONG,
        O::UTF8,
        O::UTF16,
        O::UTF32,
    ];
    for (always, integers) in [(O::QUANTIZED, [I8, I16, I32, I64]), (O::UNSIGNED, [U8, U16, U32, U64])] {
        let expected = [F32, F64, F16, BF16, Bool].into_iter().chain(integers).chain([Utf8, Utf16, Utf32]);
        assert_eq!(
            meanings(&types, always, |o| o.element_type().ok()),
            Vec::from_iter(expected.map(Some).chain([None]))
        );
    }
}

#[test]
fn the_last_type_that_is_set_wins() {
    use ElementType::*;
    for (first, last) in [(F32, F32), (F64, F32), (F32, F64), (U8, I64), (Utf8, Utf32), (Utf8, Bool)] {
        let set = options(256).with_element_type(first).unwrap().with_element_type(last).unwrap();
        assert_eq!(set.element_type().unwrap(), last);
        assert_eq!(set, options(256).with_element_type(last).unwrap());
        assert!(set.has(256));
    }
    assert_refused(options(0).with_element_type(Any), "no flag names");
}

#[test]
fn types_have_their_native_codes_and_java_widths() {
    use ElementType::*;
    let low = [
        Inherit,
        Bool,
        F8,
        F16,
        F16Pair,
        F32,
        F64,
        I8,
        I16,
        I32,
        I64,
        U8,
        U16,
        U32,
        U64,
        QuantizedI8,
        QuantizedI16,
        BF16,
    ];
    for (code, element) in (0..).zip(low).chain([(50, Utf8), (100, Any), (200, Auto)]) {
        assert_eq!((element.code(), ElementType::from_code(code)), (Some(code), Some(element)));
    }
    assert_eq!(ElementType::from_code(18), None);
    let widths = ElementType::JAVA.map(|element| element.width().map_or(-1, |width| width as i32));
    assert_eq!(widths, [8, 4, 2, 8, 4, 2, 1, 1, 1, -1, -1, 2, 2, 4, 8, -1]);
}

#[test]
fn ones_of_each_java_type_survive() {
    let sized = Vec::from_iter(ElementType::JAVA.into_iter().filter(|element| element.width().is_some()));
    assert_eq!(sized.len(), 13);
    for element in sized {
        let dtype = element.dtype().unwrap();
        let one = match dtype {
            DType::F64 => 1f64.to_bits(),
            DType::F32 => 1f32.to_bits().into(),
            DType::F16 => 0x3c00,
            DType::BF16 => 0x3f80,
            _ => 1,
        };
        let raw = one.to_le_bytes()[..element.width().unwrap()].repeat(100);
        let ones = Tensor::ones(dtype.clone(), [10, 10]).unwrap();
        assert_survives(&ones, &dtype, &[10, 10], &raw);
        assert_survives(&Tensor::from_raw(dtype.clone(), [10, 10], &raw).unwrap(), &dtype, &[10, 10], &raw);
        assert_eq!(ones.array_options().element_type().unwrap(), element);
    }
}

#[test]
fn a_tensor_reports_what_it_is() {
    let plain = Tensor::from_slice([5, 5], &[1.5f32; 25]).unwrap();
    assert_eq!(plain.shape_info().to_words(), [2, 5, 5, 5, 1, O::FLOAT as i64, 1, 99]);
    assert_eq!(plain.compress().unwrap().array_options().flags(), O::FLOAT | O::COMPRESSED);
    assert_eq!(plain.quantize(DType::U8).unwrap().array_options().flags(), O::CHAR | O::UNSIGNED | O::QUANTIZED);
    assert_eq!(Tensor::zeros(DType::I32, [2, 1, 0]).unwrap().array_options().flags(), O::INT | O::EMPTY);
    assert_eq!(Tensor::from_nested(["a"]).unwrap().array_options().flags(), O::UTF8);

    let complex = Tensor::scalar(Complex::new(1.0f64, 2.0)).unwrap().array_options();
    assert_eq!((complex.flags(), complex.dtype().unwrap()), (O::DOUBLE | O::COMPLEX, DType::Complex128));
}

#[test]
fn unknown_bits_survive_a_tensor() {
    let unknown = 1 | 256 | O::EXTRAS | 1 << 63;
    let info = ShapeInfo::from_words(&[1, 2, 1, (unknown | O::CHAR) as i64, 1, 99]).unwrap();
    for copy in round_trips(&Tensor::from_shape_info(&info, &[7, 8]).unwrap()) {
        assert_eq!(copy.array_options().flags() & !O::COMPRESSED, unknown | O::CHAR);
        assert_eq!(copy.value(&[1]).unwrap(), Value::I8(8));
    }
}

#[test]
fn a_buffer_is_read_by_its_strides() {
    let tensor = |strides: [i64; 2], bytes: &[u8]| {
        let words = [2, 2, 3, strides[0], strides[1], O::CHAR as i64, 1, 102];
        Tensor::from_shape_info(&ShapeInfo::from_words(&words)?, bytes)?.read::<i8>(&[])
    };
    assert_eq!(tensor([1, 2], &[1, 4, 2, 5, 3, 6]).unwrap(), [1, 2, 3, 4, 5, 6]);
    assert_eq!(tensor([4, 1], &[1, 2, 3, 0, 4, 5, 6, 0]).unwrap(), [1, 2, 3, 4, 5, 6]);
    for strides in [[4, 1], [-3, 1], [i64::MAX, i64::MAX]] {
        assert_refused(tensor(strides, &[0; 6]), "does not fit");
    }
}

#[test]
fn malformed_shape_info_is_refused() {
    assert_refused(ShapeInfo::from_words(&[0, 0, 1]), "at least 4 words");
    assert_refused(ShapeInfo::from_words(&[2, 5, 1, 0, 1, 99]), "rank 2");
    assert_refused(ShapeInfo::from_words(&[i64::MAX, 0, 1, 99]), "rank");
    assert_refused(ShapeInfo::from_words(&[1, -1, 1, 0, 1, 99]), "known shape");
    assert_refused(ShapeInfo::from_words(&[0, 0, 1, 7]), "the order is 7");
}
