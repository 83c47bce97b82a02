use std::fs;

use crate::sandbox::{CITIES, SAMPLE, Sandbox};

#[test]
fn a_table_survives_every_format_under_both_presets() {
    let sandbox = Sandbox::with_table(SAMPLE);
    let table = sandbox.table();
    assert_eq!(table.lines().count(), 4_001);
    for (extension, preset) in
        [("csv", "fast"), ("tsv", "small"), ("jsonl", "fast"), ("parquet", "small"), ("arrow", "fast")]
    {
        sandbox.ok(&format!("export t.nck out.{extension}"));
        sandbox.ok(&format!("import out.{extension} t.nck --force --preset {preset}"));
        assert!(sandbox.table() == table, "{extension}");
        assert_eq!(sandbox.json("info t.nck --json")["preset"], preset);
    }
}

#[test]
fn standard_input_is_recognised_by_its_content() {
    let sandbox = Sandbox::with_table(CITIES);
    for format in ["csv", "jsonl", "parquet", "arrow", "arrows"] {
        let bytes = sandbox.run(&format!("export t.nck - --format {format}")).stdout;
        let run = sandbox.pipe(&bytes, "import - t.nck --force");
        assert_eq!(run.status, Some(0), "{format}: {}", run.stderr);
        assert_eq!(sandbox.table(), CITIES, "{format}");
    }
}

#[test]
fn files_folders_and_stores_join_into_one_table() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("parts")).unwrap();
    sandbox.write("parts/a.csv", "n,s\n1,x\n");
    sandbox.write("parts/b.csv", "n,s\n2,y\n");
    sandbox.ok("import parts both.nck");
    sandbox.ok("import parts/b.csv parts/a.csv reversed.nck");
    sandbox.ok("import both.nck reversed.nck t.nck");
    assert_eq!(sandbox.table(), "n,s\n1,x\n2,y\n2,y\n1,x\n");
}

#[test]
fn append_and_upsert_match_columns_by_name() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.write("more.csv", "city,id\nRiga,5\n");
    sandbox.ok("import more.csv t.nck --append");
    sandbox.write("fixes.csv", "temp,id,city\n31.5,3,Pune\n2.5,6,Graz\n");
    sandbox.ok("import fixes.csv t.nck --upsert-on id");
    assert_eq!(
        sandbox.table(),
        "id,city,temp\n1,Oslo,-3.5\n2,Lima,19.25\n3,Pune,31.5\n4,Kobe,8.5\n5,Riga,\n6,Graz,2.5\n"
    );
}

#[test]
fn sort_by_orders_the_rows() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.ok("import t.csv t.nck --force --sort-by city");
    assert_eq!(sandbox.ok("export t.nck - --columns id"), "id\n4\n2\n1\n3\n");
}

#[test]
fn each_text_flag_overrides_its_guess() {
    let cases: [(&[u8], &str, &str); 15] = [
        (b"a,b\nx , y\n", "--trim --header", r#"{"a":"x","b":"y"}"#),
        (b"a, b\nx, y\n", "--no-trim --header", r#"{"a":"x","b":" y"}"#),
        (b"a,b\n1,2\n,\n3,4\n", "--keep-empty-rows", "{\"a\":1,\"b\":2}\n{\"a\":null,\"b\":null}\n{\"a\":3,\"b\":4}"),
        (b"a\n1\n\n3\n", "--skip-empty-rows", "{\"a\":1}\n{\"a\":3}"),
        (b"a;b,c\n1;2,x\n", "--delimiter comma", r#"{"a;b":"1;2","c":"x"}"#),
        (b"a,b\n\"x\",y\n", "--quoting none", r#"{"a":"\"x\"","b":"y"}"#),
        (b"a,b\n\xe4,1\n", "--encoding windows-1251", r#"{"a":"д","b":1}"#),
        (b"1,2\n3,4\n", "--header", r#"{"1":3,"2":4}"#),
        (b"x,y\na,b\n1,2\n", "--skip-lines 1", r#"{"a":1,"b":2}"#),
        (b"a;b\n1,234;1\n", "--decimal-mark ,", r#"{"a":1.234,"b":1}"#),
        (b"a,b\n01/02/2024,1\n", "--date-order dmy", r#"{"a":"2024-02-01","b":1}"#),
        (b"a,b\n-999,x\n", "--na -999 --na x", r#"{"a":null,"b":null}"#),
        (b"a=b,c\n7,007\n", "--type a=b=utf8 --type c=i16", r#"{"a=b":"7","c":7}"#),
        (b"a,b\n1\n", "--fill-short-rows --header --delimiter ,", r#"{"a":1,"b":null}"#),
        (b"a,b\n1,2\n3,4,5\n", "--skip-bad-rows --skip-lines 0", r#"{"a":1,"b":2}"#),
    ];
    let sandbox = Sandbox::new();
    for (csv, flags, row) in cases {
        sandbox.write("t.csv", csv);
        sandbox.ok(&format!("import t.csv t.nck --force {flags}"));
        assert_eq!(sandbox.ok("export t.nck - --format jsonl").trim_end(), row, "{flags}");
    }
    sandbox.write("t.csv", CITIES);
    sandbox.ok("import t.csv t.nck --force --no-header");
    assert_eq!(sandbox.json("info t.nck --json")["rows"], 5);
}

#[test]
fn a_wrong_call_changes_nothing() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.write("other.csv", CITIES);
    sandbox.refuses("import t.csv t.nck", 2, &["t.nck", "--force"]);
    sandbox.refuses("import t.csv other.csv --force", 2, &["the last argument", "other.csv"]);
    sandbox.refuses("import t.csv -", 2, &["the last argument"]);
    sandbox.refuses("import t.csv", 2, &["required"]);
    sandbox.refuses("import t.csv t.nck --append --force", 2, &["cannot be used with"]);
    sandbox.refuses("import t.csv new.nck --preset tiny", 2, &["fast, small"]);
    sandbox.refuses("import t.csv new.nck --sort-by citty", 2, &["did you mean \"city\""]);
    sandbox.refuses("import t.csv t.nck --upsert-on idd", 2, &["did you mean \"id\""]);
    sandbox.refuses("import t.csv new.nck --type city", 2, &["COLUMN=TYPE"]);
    sandbox.refuses("import t.csv new.nck --type citty=utf8", 2, &["did you mean \"city\""]);
    sandbox.refuses("import t.csv new.nck --delimiter ab", 2, &["one ASCII character"]);
    sandbox.refuses("import t.csv new.nck --encoding utf-9", 2, &["utf-9", "is no encoding"]);
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.write("ragged.csv", format!("{CITIES}5,Riga,1.5,extra\n"));
    sandbox.write("lossy.csv", "id,city,temp\n1.5,Riga,2\n");
    sandbox.write("wider.csv", "id,city,temp,wind\n5,Riga,2,7\n");
    sandbox.ok("export t.nck whole.parquet");
    sandbox.write("cut.parquet", &sandbox.read("whole.parquet")[..100]);
    for mode in ["new.nck", "t.nck --force", "t.nck --append"] {
        sandbox.refuses(&format!("import ragged.csv {mode}"), 1, &["ragged.csv", "line 6", "--skip-bad-rows"]);
        sandbox.refuses(&format!("import cut.parquet {mode}"), 1, &["cut.parquet"]);
        sandbox.refuses(&format!("import t.csv absent.csv {mode}"), 1, &["absent.csv"]);
    }
    sandbox.refuses("import lossy.csv t.nck --append", 1, &["lossy.csv", "\"id\"", "1.5"]);
    sandbox.refuses("import wider.csv t.nck --append", 1, &["wind"]);
    sandbox.refuses("import t.csv absent/new.nck --append", 1, &["absent"]);
    sandbox.refuses("import t.csv absent/new.nck", 1, &["absent"]);
}

#[test]
fn a_code_does_not_become_a_number_unasked() {
    for (dtype, seven) in [("i64", "7"), ("u16", "7"), ("f64", "7.0"), ("decimal128(9,1)", "7.0")] {
        let sandbox = Sandbox::with_table("id,v\n7,1\n");
        sandbox.ok(&format!("import t.csv t.nck --force --type id={dtype}"));
        for code in ["-01", "+15551234567", "007"] {
            sandbox.write("more.csv", format!("id,v\n{code},2\n"));
            sandbox.write("more.jsonl", format!("{{\"id\":0}}\n{{\"id\":\"{code}\"}}\n"));
            let says = ["line 2", "\"id\"", code, "is a code", "utf8"];
            for rest in ["csv t.nck --append", "csv t.nck --upsert-on id", "jsonl t.nck --append"] {
                sandbox.refuses(&format!("import more.{rest}"), 1, &says);
            }
            sandbox.write("zip.csv", format!("zip\n{code}\n"));
            sandbox.refuses(&format!("column t.nck add zip {dtype} --from zip.csv"), 1, &["line 2", "\"zip\"", code]);
        }
        sandbox.ok(&format!("import more.csv t.nck --upsert-on id --type id={dtype}"));
        assert_eq!(sandbox.table(), format!("id,v\n{seven},2\n"));
    }
    let sandbox = Sandbox::with_table("x\n1.5\n");
    sandbox.write("more.csv", "x\n0\n+0.5\n0e0\n");
    sandbox.ok("import more.csv t.nck --append");
    assert_eq!(sandbox.table(), "x\n1.5\n0.0\n0.5\n0.0\n");
}

#[test]
fn a_guess_about_the_header_is_told() {
    let sandbox = Sandbox::with_table("k,a\n1,10\n");
    let said = |csv: &str, rest: &str| sandbox.pipe(csv.as_bytes(), &format!("import - {rest}")).stderr;
    assert!(said("Al,Rome,\nBo,Oslo,3\nCy,Bern,4\n", "g.nck").contains("a header (--no-header)"));
    for rest in ["t.nck --append", "t.nck --append --no-header", "t.nck --upsert-on k"] {
        assert!(said("3,30\n", rest).contains(r#"matched columns "k", "a" by position"#), "{rest}");
    }
    assert!(!said("a,k\n40,4\n", "t.nck --append").contains("by position"));
    assert_eq!(sandbox.table(), "k,a\n1,10\n3,30\n3,30\n4,40\n");
    sandbox.write("names.csv", "Bo,Oslo\n");
    sandbox.refuses("import names.csv t.nck --append", 1, &["\"Bo\"", "--no-header"]);
}

#[test]
fn an_upsert_keeps_absent_columns_and_an_append_sorts_only_its_rows() {
    let sandbox = Sandbox::with_table("k,a,b\n5,1,x\n5,2,y\n,3,z\n");
    sandbox.write("fixes.csv", "k,a\n5,8\n,9\n");
    sandbox.ok("import fixes.csv t.nck --upsert-on k");
    sandbox.write("more.csv", "k,a\n2,0\n1,0\n");
    sandbox.ok("import more.csv t.nck --append --sort-by k");
    assert_eq!(sandbox.table(), "k,a,b\n5,8,x\n5,8,y\n,9,z\n1,0,\n2,0,\n");
}
