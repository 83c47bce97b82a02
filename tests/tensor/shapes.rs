use newchunk::{Error, Shape, Slice};

use crate::support::assert_refused;

fn shape(extents: &[i64]) -> Shape {
    Shape::try_from(extents).unwrap()
}

#[test]
fn an_unknown_rank_has_no_sizes() {
    let unknown = Shape::unknown();
    assert_eq!((unknown.rank(), unknown.extents()), (None, None));
    assert_eq!((unknown.size(3).unwrap(), unknown.element_count().unwrap()), (None, None));
    assert_eq!(unknown.to_string(), "<unknown>");
}

#[test]
fn a_scalar_has_rank_0_and_one_element() {
    let scalar = Shape::scalar();
    assert_eq!((scalar.rank(), scalar.element_count().unwrap()), (Some(0), Some(1)));
    assert_eq!(scalar.to_string(), "[]");
    assert!(matches!(scalar.size(0), Err(Error::OutOfRange { .. })));
}

#[test]
fn an_unknown_extent_leaves_the_count_unknown() {
    let batch = shape(&[-1, 4]);
    assert_eq!((batch.size(0).unwrap(), batch.size(1).unwrap()), (None, Some(4)));
    assert_eq!((batch.rank(), batch.extents()), (Some(2), Some(&[-1, 4][..])));
    assert_eq!(batch.element_count().unwrap(), None);
    assert_eq!(shape(&[-1, 0]).element_count().unwrap(), None);
    assert_eq!(batch.to_string(), "[?, 4]");
}

#[test]
fn counts_take_64_bits_and_overflow_is_an_error() {
    assert_eq!(shape(&[2, 3, 4]).element_count().unwrap(), Some(24));
    assert_eq!(shape(&[100_000, 100_000]).element_count().unwrap(), Some(10_000_000_000));
    assert_eq!(shape(&[1 << 62, 1 << 62, 0]).element_count().unwrap(), Some(0));
    assert_refused(shape(&[1 << 32, 1 << 31]).element_count(), "overflows");
}

#[test]
fn bad_extents_are_refused() {
    assert_refused(Shape::new([2, -2]), "-2 is not a valid extent");
    assert_refused(Shape::new([u64::MAX]), "not a valid extent");
    assert!(matches!(Shape::new(std::iter::repeat(1)), Err(Error::Limit { .. })));
}

#[test]
fn only_known_shapes_equal_other_shapes() {
    assert_eq!(shape(&[2, 3]), shape(&[2, 3]));
    assert_eq!(Shape::scalar(), shape(&[]));
    assert_ne!(shape(&[2, 3]), shape(&[3, 2]));
    assert_ne!(shape(&[-1, 3]), shape(&[-1, 3]));
    assert_ne!(Shape::unknown(), Shape::unknown());
    for partial in [shape(&[-1, 3]), Shape::unknown()] {
        assert_eq!(partial, partial.clone());
    }
}

#[test]
fn unknown_parts_are_compatible_with_anything() {
    let cases = [
        (Shape::unknown(), shape(&[2, 3]), true),
        (Shape::unknown(), Shape::scalar(), true),
        (shape(&[-1, 3]), shape(&[2, -1]), true),
        (shape(&[-1, 3]), shape(&[2, 4]), false),
        (shape(&[-1]), shape(&[-1, -1]), false),
        (shape(&[1]), Shape::scalar(), false),
    ];
    for (a, b, expected) in cases {
        assert_eq!((a.is_compatible_with(&b), b.is_compatible_with(&a)), (expected, expected), "{a} and {b}");
    }
}

#[test]
fn shapes_pass_through_serde() {
    for original in [Shape::unknown(), Shape::scalar(), shape(&[-1, 0, 4])] {
        let copy: Shape = serde_json::from_str(&serde_json::to_string(&original).unwrap()).unwrap();
        assert_eq!(copy.extents(), original.extents());
    }
    assert!(serde_json::from_str::<Shape>("[-2]").is_err());
}

#[test]
fn slices_are_read_as_numpy_writes_them() {
    let expected = [Slice::from(10..20), Slice::ALL, Slice::index(-3), Slice::range(Some(5), None, -2)];
    assert_eq!(Slice::parse_list("10:20,:,-3,5::-2").unwrap(), expected);
    assert_eq!(Slice::parse_list(" [10:20:, ::, -3, 5::-2,] ").unwrap(), expected);
    assert_eq!(Slice::parse_list("").unwrap(), []);
    for text in ["a", "1,,2", "1:2:3:4", "1.5", "1..3"] {
        assert_refused(Slice::parse_list(text), "is not an index or a range");
    }
}
