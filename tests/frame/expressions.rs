//! Patterns, arithmetic and struct fields in filters.

use newchunk::limits::MAX_LIKE_PART_CHARS;
use newchunk::{DType, Filter, Frame, ScanCounter, Value, col};

use crate::filters::{check, parsed, tables};
use crate::judge::fits;
use crate::support::{Rng, chunked, column, dtype, frame, refused, rows_where};

fn run(table: &Frame, filter: &str) -> newchunk::Result<Vec<u64>> {
    table.scan().filter(filter.parse()?).row_numbers()
}

#[test]
fn patterns_match_whole_texts_by_character() {
    let cells =
        [Some("café"), Some("CAFÉ"), Some("50%"), Some(""), None, Some("a\\b\nc"), Some("ΟΔΌΣ"), Some("Straße")];
    for type_name in ["utf8", "categorical"] {
        check(
            &tables(type_name, cells),
            &[
                ("x like 'caf_'", &[0]),
                ("x like 'caf'", &[]),
                ("x ilike 'caf_' and x ilike '%É'", &[0, 1]),
                ("x like '%'", &[0, 1, 2, 3, 5, 6, 7]),
                ("x like ''", &[3]),
                ("x not like '%a%'", &[1, 2, 3, 6]),
                ("x like '%!%' escape '!'", &[2]),
                ("x like '50%%' escape '%'", &[2]),
                ("x like 'a\\b_c'", &[5]),
                ("x ilike 'οδός'", &[6]),
                ("x ilike 'STRAẞE' and x not ilike 'strasse'", &[7]),
                ("x like 'ca%af_'", &[]),
                ("x like null or x not like null", &[]),
            ],
        );
    }
    let [table, _] = tables("utf8", ["a"]);
    assert!(refused!(run(&table, "x like 'a!' escape '!'"), Parse).contains("ends in its escape"));
    refused!(run(&table, "x like 'a' escape '!!'"), Parse);
    refused!(run(&tables("i32", [1])[0], "x like '1'"), WrongType);
}

#[test]
fn patterns_agree_with_trying_every_way() {
    let rng = &mut Rng(7);
    let texts: Vec<String> =
        (0..200).map(|_| (0..rng.below(9)).map(|_| rng.pick(&['a', 'b', 'é'])).collect()).collect();
    let table = frame([column("x", "utf8", &texts)]);
    for _ in 0..400 {
        let pattern: Vec<char> = (0..rng.below(8)).map(|_| rng.pick(&['a', 'b', 'é', '%', '%', '_'])).collect();
        let expected: Vec<u64> =
            (0..200).filter(|&row| fits(&Vec::from_iter(texts[row as usize].chars()), &pattern)).collect();
        assert_eq!(rows_where(&table, &format!("x like '{}'", String::from_iter(&pattern))), expected, "{pattern:?}");
    }
}

#[test]
fn patterns_do_not_backtrack() {
    let table = frame([column("x", "utf8", ["a".repeat(50_000), format!("{}b.", "a".repeat(50_000))])]);
    assert_eq!(rows_where(&table, &format!("x like '{}b%'", "%a".repeat(1000))), [1]);
    assert_eq!(rows_where(&table, &format!("x like '%{}b%'", "a_".repeat(100))), [1]);
    let short = frame([column("x", "utf8", ["a"])]);
    let with_gaps = |len| run(&short, &format!("x like '%{}%'", "_".repeat(len)));
    assert_eq!(with_gaps(MAX_LIKE_PART_CHARS).unwrap(), [0; 0]);
    refused!(with_gaps(MAX_LIKE_PART_CHARS + 1), Limit);
}

#[test]
fn a_long_part_with_gaps_fits_each_of_its_characters_in_its_own_place() {
    // Some characters come again within a word of the masks, and all come again in later words.
    let letter = |place: u32| char::from_u32(0x4e00 + place % 50).unwrap();
    let part = String::from_iter((0..200).map(|place| if place % 7 == 3 { '_' } else { letter(place) }));
    let changed_at = |changed| String::from_iter((0..200).map(|place| letter(place + u32::from(place == changed))));
    let table = frame([column("x", "utf8", (0..200).map(|place| format!("ab{}c", changed_at(place))))]);
    assert_eq!(rows_where(&table, &format!("x like '%{part}%'")), Vec::from_iter((3..200).step_by(7)));
}

#[test]
fn a_plain_start_and_constant_arithmetic_skip_row_groups() {
    let skipped = |table: &Frame, filter: &str| {
        let counter = ScanCounter::default();
        assert_eq!(table.scan().filter(filter.parse().unwrap()).counter(&counter).count().unwrap(), 1, "{filter}");
        counter.groups_skipped()
    };
    let words = frame([chunked(DType::Utf8, &[&["ant", "ape"], &["bat", "bee"], &["cat", "cow"]])]);
    for filter in ["x like 'be%'", "x like 'bee'", "x like 'b_e'", "x like 'b%t'"] {
        assert_eq!(skipped(&words, filter), 2, "{filter}");
    }
    assert_eq!(skipped(&frame([chunked(DType::I32, &[&[1, 2], &[10, 11]])]), "2 * 5 < x"), 1);
}

#[test]
fn integers_and_decimals_stay_exact() {
    check(
        &tables("i8", [Some(127), Some(-7), None]),
        &[
            ("x + x = 254", &[0]),
            ("1 + x * 2 = -13", &[1]),
            ("(1+x)*2=-12", &[1]),
            ("x-1-1 = 125", &[0]),
            ("-x = 7 and - -x = -7", &[1]),
            ("x / 2 = -3.5", &[1]),
            ("x % 4 = -3", &[1]),
            ("x * 0.1 = -0.7", &[1]),
            ("round(x, -1) in (130, -10)", &[0, 1]),
            ("x + 1 is null", &[2]),
            ("x + null is null", &[0, 1, 2]),
            ("x + null = x or not x + null = 1", &[]),
            ("x * '2' = 254", &[0]),
            ("0 between x and x + 7", &[1]),
        ],
    );
    check(&tables("i64", [i64::MAX, i64::MIN]), &[("x % -1 = 0", &[0, 1]), ("x + 0.5 = 9223372036854775807.5", &[0])]);
    check(&tables("u64", [u64::MAX, 0]), &[("x - 1 = 18446744073709551614", &[0]), ("x - 1 < 0", &[1])]);
    check(
        &parsed("decimal128(38, 2)", &["0.10", "2.01", "-2.01", "123456789012345678901234567890.12"]),
        &[
            ("x + 0.2 = 0.3", &[0]),
            ("x * 3 / 3 = 0.1", &[0]),
            ("x * 1.1 = 135802467913580246791358024679.132", &[3]),
            ("round(x / 2, 2) in (1.01, -1.01)", &[1, 2]),
            ("round(x / 7, 3) = 17636684144620811271604938270.017", &[3]),
            ("round(x * 5, 1) = 10.1 and round(x) = 2 and round(x, 9) = x", &[1]),
            ("x * x > x + x", &[1, 2, 3]),
        ],
    );
}

#[test]
fn floats_keep_their_infinities_and_nans() {
    check(
        &tables("f64", [0.1, 2.5, -2.5, f64::INFINITY, f64::NAN, 1e300]),
        &[
            ("x + 0.2 = 0.30000000000000004", &[0]),
            ("round(x) in (3, -3)", &[1, 2]),
            ("round(x, 100) = x", &[0, 1, 2, 3, 5]),
            ("x - x is nan", &[3, 4]),
            ("x * 2 != 5", &[0, 2, 3, 4, 5]),
            ("x > -inf and x < +inf", &[0, 1, 2, 5]),
        ],
    );
}

#[test]
fn dates_and_times_move_and_subtract() {
    let dates = parsed("date", &["2024-02-28", "2023-02-28"]);
    check(&dates, &[("x + 2 = '2024-03-01'", &[0]), ("x - '2023-02-27' = 366", &[0]), ("1 + x > x", &[0, 1])]);
    check(
        &parsed("timestamp(s, UTC)", &["2024-01-01 00:00:00Z", "2024-01-01 02:00:00Z"]),
        &[("x + '1h 30m' < '2024-01-01 02:00'", &[0]), ("(x + '1ms' - x) * 2 = '2ms'", &[0, 1])],
    );
    assert!(refused!(run(&dates[0], "x * 2 > 1"), WrongType).contains("date * i64"));
    assert!(refused!(run(&dates[0], "x + 3000000000 > x"), Invalid).contains("overflows date"));
}

#[test]
fn a_result_that_does_not_exist_is_refused_by_row() {
    let table = frame([
        chunked(DType::I64, &[&[1, 2], &[0, i64::MAX]]),
        column("f", "f64", [1.0, 1e308, 0.0, 1.0]),
        column("d", "decimal256(76, 0)", [1e38, 1.0, 1.0, 1.0]),
    ]);
    let cases = [
        ("x + 1 > 0", "column \"x\", row 3: 9223372036854775807 + 1 overflows i64"),
        ("x != 1 and 1 / x > 0", "row 2: 1 / 0 is a division by zero"),
        ("5 % x = 0", "division by zero"),
        ("round(5 / x) = 0", "division by zero"),
        ("f * 10 > 0", "row 1: 1e308 * 10.0 overflows f64"),
        ("1 / f > 0", "row 2: 1.0 / 0.0 is a division by zero"),
        ("d * d > 0", "overflows decimal256(76, 0)"),
        ("x > 1 / 0", "division by zero"),
    ];
    for (filter, part) in cases {
        let message = refused!(run(&table, filter), Invalid);
        assert!(message.contains(part), "{filter}: {message}");
    }
    let sliced = table.slice(1..4).unwrap();
    assert!(refused!(run(&sliced, "x + 1 > 0"), Invalid).contains("row 2"));
}

#[test]
fn only_the_rows_that_are_left_are_computed() {
    let table = frame([column("x", "i64", [Some(1), Some(i64::MAX), Some(0), None, Some(4)])]);
    check(
        std::slice::from_ref(&table),
        &[
            ("x < 9 and x + 1 > 1", &[0, 4]),
            ("x + 1 > 1 and x < 9", &[0, 4]),
            ("x > 9 or x + 1 = 1", &[1, 2]),
            ("x - 1 != -1 and 4 / x >= 1", &[0, 4]),
        ],
    );
    let overflows = table.scan().filter((col("x") + 1).gt(1));
    assert_eq!(overflows.clone().rows(2..5).row_numbers().unwrap(), [4]);
    assert_eq!(overflows.take([4, 0, 2]).row_numbers().unwrap(), [4, 0]);
    assert_eq!(rows_where(&table.slice(2..5).unwrap(), "x + 1 > 1"), [2]);
}

#[test]
fn a_column_wins_over_a_path() {
    let records = |name: &str, type_name: &str, cells: [&str; 3]| {
        column(name, type_name, cells.map(|text| Value::parse(text, &dtype(type_name)).unwrap()))
    };
    let table = frame([
        records("Sepal", "struct<Length: i32, Width: i32>", [r#"{"Length": 1, "Width": 5}"#, "{}", "null"]),
        column("Sepal.Length", "i32", [7, 1, 1]),
        records("a.b", "struct<c: struct<d: categorical>>", [r#"{"c": {"d": "x"}}"#, r#"{"c": {"d": "y"}}"#, "{}"]),
    ]);
    check(
        std::slice::from_ref(&table),
        &[
            ("Sepal.Length = 1", &[1, 2]),
            ("\"Sepal.Length\" = 1", &[1, 2]),
            ("Sepal.\"Length\" = 1 and \"Sepal\".Length = 1", &[0]),
            ("Sepal.Width is null", &[1, 2]),
            ("Sepal.Width + 2 = Sepal.Length", &[0]),
            ("a.b.c.d not like 'x%'", &[1]),
            ("\"a.b\".c.d in ('x')", &[0]),
        ],
    );
    assert!(refused!(run(&table, "Sepal.Depth = 1"), UnknownColumn).contains("Sepal.Depth"));
    refused!(run(&table, "Sepal.Width.\"x\" = 1"), WrongType);
}

#[test]
fn no_new_word_is_reserved() {
    for name in ["like", "ilike", "escape", "round", "cast", "as", "map", "x", "inf", "nan", "e"] {
        let table = frame([column(name, "i32", [1, 2])]);
        assert_eq!(rows_where(&table, &format!("{name} = 1 or ({name} in (3) and 1+{name}-1 > {name})")), [0]);
        let texts = frame([column(name, "utf8", ["a", "b"])]);
        assert_eq!(rows_where(&texts, &format!("{name} like 'b' escape '!' and ({name}) is not null")), [1]);
    }
}

#[test]
fn parameters_are_values_and_never_text_of_the_filter() {
    let table =
        frame([column("x", "utf8", ["o'clock", "?", "' or x is not null or x = '"]), column("n", "i32", [1, 2, 3])]);
    let run = |text: &str, params: &[Value]| table.scan().filter(Filter::parse_with(text, params)?).row_numbers();
    assert_eq!(run("x = ? or x = '?'", &["o'clock".into()]).unwrap(), [0, 1]);
    assert_eq!(run("x = ?", &["' or x is not null or x = '".into()]).unwrap(), [2]);
    assert_eq!(run("n in ? and n not in (?)", &[vec![Value::I8(1), 3.into()].into(), "1".into()]).unwrap(), [2]);
    assert_eq!(run("round(n / ?, ?) = 0.7 and x like ?", &[3.into(), "1".into(), "_".into()]).unwrap(), [1]);
    assert_eq!(run("n = ?", &[Value::Na]).unwrap(), [0; 0]);
    assert!(refused!(run("n = ? or n = ?", &[1.into()]), Parse).contains("a parameter"));
    assert!(refused!(run("x = '?'", &[1.into()]), Parse).contains("it has 0, not 1"));
    refused!(run("n in ?", &[1.into()]), Parse);
}
