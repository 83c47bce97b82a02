//! Text that is no table.

use newchunk::limits::MAX_TEXT_ROW_BYTES;
use newchunk::{DType, Error};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Desk, FILLER_ROWS, filler};

#[track_caller]
fn assert_refused(desk: &Desk, bytes: impl AsRef<[u8]>, line: usize, column: &str, flag: &str) {
    let error = desk.read("t.csv", bytes).unwrap_err();
    let place = error.place();
    assert_eq!(
        (place.file(), place.line(), place.column()),
        (Some(&*desk.path("t.csv")), Some(line as u64), Some(column)),
        "{error}"
    );
    assert!(matches!(error, Error::Parse { .. }) && error.to_string().contains(flag), "{error}");
}

#[test]
fn an_error_names_the_file_line_column_and_flag() {
    let desk = Desk::new();
    assert_refused(&desk, "a,b,c\n1,\"x\ny\",3\n4,5\n", 4, "c", "--fill-short-rows");
    assert_refused(&desk, "a,b\r1,2\r3,4,5\r", 3, "b", "--skip-bad-rows");
    assert_refused(&desk, "a,b\n1,2,3\n4,5,6\n", 2, "b", "--skip-bad-rows");
    assert_refused(&desk, "a,b,c\n1,2\n3,4\n", 2, "c", "--fill-short-rows");
    assert_refused(&desk, "a,b\n1\n2\n3\n", 2, "b", "--fill-short-rows");
    assert_refused(&desk, "a,b\n1,\"x\n2,y\n", 2, "b", "--quoting");
    assert_refused(&desk, "a,b\n1,x\n\"2\"3,y\n", 3, "a", "--quoting");
    assert_refused(&desk, b"a,b\n1,\xc3\xa9\n2,\xe9\n", 3, "b", "--encoding");
    assert_refused(&desk, b"a,b\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n", 2, "b", "--encoding");
    assert_refused(&desk, b"\xff\xfea\0\n\0\x00\xd8\n\0", 2, "a", "--encoding");
    assert_refused(
        &Desk::with(|o| o.types = vec![("b".into(), DType::I8)]),
        "a,b\n1,2\n3,300\n",
        3,
        "b",
        "--skip-bad-rows",
    );
    assert_refused(
        &Desk::with(|o| o.types = vec![("a".into(), DType::Date)]),
        "a\n01/02/2024\n",
        2,
        "a",
        "--date-order",
    );
}

#[test]
fn lines_are_counted_across_blocks() {
    let rows = filler(|number, padding| format!("{number},\"{padding}\r\n\"\r\n"));
    assert_refused(
        &Desk::new(),
        format!("Title\r\n\r\na,b\r\n{rows}{rows}1\r\n{rows}2\r\n"),
        4 * FILLER_ROWS + 4,
        "b",
        "--skip-bad-rows",
    );
}

#[test]
fn bad_rows_are_skipped_on_request_and_counted() {
    let desk = Desk::with(|o| (o.skip_bad_rows, o.types) = (true, vec![("a".into(), DType::U8)]));
    let text = b"a,b\n1,\xc3\xa9\n2\n3,x,y\n4,\"open\n5,\"shut\"\n300,x\n6,\xff\n7,x\n8,\"open\n9,x\n";
    assert_eq!(desk.csv(text), r#"a: u8 = 1, 5, 7, 9 | b: utf8 = "é", "shut", "x", "x""#);
    desk.assert_said("skipped 6 bad rows; the first: line 3");
    assert_eq!(Desk::with(|o| o.fill_short_rows = true).csv("a,b\n1\n2,3\n"), "a: i64 = 1, 2 | b: i64 = NA, 3");
}

#[test]
fn wrong_options_and_other_files_are_refused() {
    let says = |desk: Desk, bytes: &[u8], words: &str| {
        let error = desk.read("t.csv", bytes).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    };
    says(Desk::with(|o| o.types = vec![("amont".into(), DType::I8)]), b"amount\n1\n", "did you mean \"amount\"");
    says(Desk::with(|o| o.encoding = Some("morse".into())), b"a\n1\n", "is no encoding");
    says(Desk::with(|o| o.delimiter = Some('§')), b"a\n1\n", "cannot be the delimiter");
    says(Desk::with(|o| o.decimal_mark = Some('x')), b"a\n1\n", "decimal mark");
    says(Desk::new(), b"\n\n", "empty");
    says(Desk::new(), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text");
    says(Desk::new(), b"\xff\xfe\0\0a\0\0\0", "UTF-32");
}

#[test]
fn an_endless_line_meets_the_limit() {
    let endless = zstd::encode_all(&vec![b'x'; MAX_TEXT_ROW_BYTES + 2][..], 1).unwrap();
    let error = Desk::with(|o| o.encoding = Some("utf-8".into())).read("t.csv.zst", endless).unwrap_err();
    assert!(matches!(error, Error::Limit { .. }) && error.place().line() == Some(1), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_a_table_or_says_where_it_fails(text in "[-01.,,;|\t \"\"'\\\\#aé\r\n\n\n]{0,40}", skip: bool, fill: bool) {
        match Desk::with(|o| (o.skip_bad_rows, o.fill_short_rows) = (skip, fill)).read("t.csv", &text) {
            Ok(frame) => prop_assert!(frame.len() <= text.matches(['\r', '\n']).count() as u64 + 1),
            Err(error) => prop_assert!(error.place().line().is_some() || error.to_string().ends_with("is empty"), "{error}"),
        }
    }
}

#[test]
fn rows_that_break_in_their_first_field_leave_a_table_of_one_column() {
    let desk = Desk::with(|o| (o.skip_bad_rows, o.fill_short_rows, o.header) = (true, true, Some(false)));
    assert_eq!(desk.csv("\"a"), "C1: utf8 = ");
    assert_refused(&Desk::with(|o| o.header = Some(true)), "\"\"\n\"a\"b\n", 2, "C1", "--quoting");
}
