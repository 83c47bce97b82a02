//! Text into stores: appending, several files, and starting over.

use newchunk::interop::{ImportMode, Input, import, read_frame};
use newchunk::{DType, Store};

use super::{Desk, FILLER_ROWS, filler, outline};

impl Desk {
    fn import(&mut self, mode: ImportMode, name: &str, text: &str) -> newchunk::Result<u64> {
        self.options.mode = mode;
        import(&[self.file(name, text)], self.path("t.nck"), &self.options)
    }

    fn stored(&self) -> String {
        outline(Store::open(self.path("t.nck")).unwrap().snapshot().table())
    }
}

#[test]
fn appended_text_is_read_with_the_types_of_the_store() {
    let mut desk = Desk::with(|o| o.types = vec![("kind".into(), DType::Categorical)]);
    desk.import(ImportMode::Create, "a.csv", "code,size,kind\n007,1.5,a\n").unwrap();
    desk.options.text.types.clear();
    desk.import(ImportMode::Append, "b.csv", "kind;size;code\n1;2,5;12\n").unwrap();
    desk.import(ImportMode::Append, "c.csv", "13,3,a\n").unwrap();
    desk.import(ImportMode::Append, "d.jsonl", r#"{"size": 4, "code": 14}"#).unwrap();
    assert_eq!(desk.import(ImportMode::Append, "e.csv", "").unwrap(), 0);
    assert_eq!(
        desk.stored(),
        r#"code: utf8 = "007", "12", "13", "14" | size: f64 = 1.5, 2.5, 3.0, 4.0 | kind: categorical = "a", "1", "a", NA"#
    );
}

#[test]
fn a_failed_append_leaves_the_store_as_it_was() {
    let mut desk = Desk::new();
    desk.import(ImportMode::Create, "a.csv", "n,s\n1,x\n").unwrap();
    let rows = filler(|number, padding| format!("{number},{padding}\n"));
    let error = desk.import(ImportMode::Append, "b.csv", &format!("n,s\n{rows}2.5,y\n")).unwrap_err();
    assert_eq!((error.place().line(), error.place().column()), (Some(FILLER_ROWS as u64 + 2), Some("n")));
    assert_eq!(desk.stored(), r#"n: i64 = 1 | s: utf8 = "x""#);
}

#[test]
fn starting_over_writes_each_row_once() {
    let mut desk = Desk::new();
    let rows = filler(|number, padding| format!("{number},{padding}\n"));
    let count = desk.import(ImportMode::Create, "a.csv", &format!("n,s\n{rows}0.5,y\n")).unwrap();
    let snapshot = Store::open(desk.path("t.nck")).unwrap().snapshot();
    assert_eq!([count, snapshot.len()], [FILLER_ROWS as u64 + 1; 2]);
    assert_eq!(snapshot.value("n", 3).unwrap(), 3.0.into());
}

#[test]
fn inference_spans_all_the_files() {
    let desk = Desk::new();
    let files = |texts: &[&str]| -> Vec<Input> {
        texts.iter().zip(0..).map(|(text, n)| desk.file(&format!("{n}.csv"), text)).collect()
    };
    let frame = read_frame(&files(&["a,b\n1,01/02/2024\n", "", "b;a\n13/02/2024;007\n"]), &desk.options).unwrap();
    assert_eq!(outline(&frame), r#"a: utf8 = "1", "007" | b: date = 2024-02-01, 2024-02-13"#);
    let error = read_frame(&files(&["a,b\n1,2\n", "a,c\n3,4\n"]), &desk.options).unwrap_err();
    assert_eq!(error.place().file(), Some(&*desk.path("1.csv")), "{error}");
}

#[test]
fn a_code_inside_a_nested_value_is_not_appended_as_a_number() {
    for (dtype, plain, coded) in [
        ("list<i64>", r#"["7"]"#, r#"[1, "007"]"#),
        ("fixed_list<f64, 1>", "[7]", r#"["007"]"#),
        ("struct<s: utf8, n: list<u8>>", r#"{"s": "007"}"#, r#"{"n": ["007"]}"#),
        ("map<i32, utf8>", r#"{"7": "007"}"#, r#"{"007": "x"}"#),
        ("map<utf8, i32>", r#"{"007": 7}"#, r#"{"x": "007"}"#),
    ] {
        let csv = |json: &str| format!("n,v\n1,\"{}\"\n", json.replace('"', "\"\""));
        let mut desk = Desk::with(|o| o.types = vec![("v".into(), dtype.parse().unwrap())]);
        desk.import(ImportMode::Create, "asked.csv", &csv(coded)).unwrap();
        desk.options.text.types.clear();
        for (name, text) in
            [("a.csv", &csv as &dyn Fn(&str) -> String), ("a.jsonl", &|json| format!("{{\"v\": {json}}}"))]
        {
            desk.import(ImportMode::Append, name, &text(plain)).unwrap();
            let error = desk.import(ImportMode::Append, name, &text(coded)).unwrap_err();
            assert!(error.to_string().contains("column \"v\": \"007\" is a code"), "{dtype}, {name}: {error}");
        }
    }
}
