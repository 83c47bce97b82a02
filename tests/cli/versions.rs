//! `log`, `tag`, `restore`, `diff`, `retention`, `backup` and `table`, and the flags that choose a table or version.

use serde_json::json;

use crate::sandbox::{CITIES, Sandbox};

fn versions(sandbox: &Sandbox, store: &str) -> Vec<u64> {
    let log = sandbox.json(&format!("log {store} --json"));
    log.as_array().unwrap().iter().map(|commit| commit["version"].as_u64().unwrap()).collect()
}

#[test]
fn a_bad_delete_is_seen_in_the_log_and_undone() {
    let sandbox = Sandbox::with_table(CITIES);
    let before = sandbox.table();
    sandbox.ok("delete t.nck --where `city <> 'Lima'` -m `tidy\u{1b}[2J up`");
    let (log, text) = (sandbox.json("log t.nck --json --limit 1"), sandbox.ok("log t.nck"));
    assert_eq!((&log[0]["summary"], &log[0]["message"]), (&json!("delete 3 rows"), &json!("tidy\u{1b}[2J up")));
    assert!(log[0]["time"].as_str().is_some_and(|time| time.ends_with('Z') && time.contains('T')));
    assert!(text.lines().count() == 3 && !text.contains('\u{1b}') && !text.contains("Lima"), "{text}");

    assert_eq!(sandbox.ok("export t.nck - --version 1"), before);
    assert!(sandbox.ok("show t.nck --version 1").contains("Kobe"));
    assert_eq!(sandbox.json("info t.nck --version 1 --json")["version"], 1);
    sandbox.ok("restore t.nck 1");
    assert_eq!((sandbox.table(), versions(&sandbox, "t.nck")), (before, vec![3, 2, 1]));
}

#[test]
fn compact_keeps_tags_and_what_the_setting_names() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.ok("tag t.nck paper");
    (0..3).for_each(|n| drop(sandbox.ok(&format!("set t.nck temp 0 {n}"))));
    sandbox.ok("retention t.nck --versions 1");
    sandbox.ok("compact t.nck");
    assert_eq!(
        (versions(&sandbox, "t.nck"), sandbox.ok("tag t.nck")),
        (vec![6, 5, 1], "tag    version\npaper        1\n".into())
    );
    sandbox.ok("retention t.nck --age 36h");
    assert!(sandbox.ok("retention t.nck").contains("the tagged versions, and those of the last 36 hours."));
    for line in ["retention t.nck --default", "tag t.nck paper --drop", "compact t.nck"] {
        sandbox.ok(line);
    }
    assert_eq!(versions(&sandbox, "t.nck"), [9]);
}

#[test]
fn diff_goes_by_the_key_if_there_is_one() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.ok("set t.nck temp 1 20");
    sandbox.ok("delete t.nck --rows 0");
    assert!(sandbox.ok("diff t.nck 1").starts_with("1 row added, 2 removed, 0 changed\n"));
    sandbox.ok("index t.nck key id");
    sandbox.ok("column t.nck add seen bool");
    let counts = json!({"added": 0, "removed": 1, "changed": 1, "added_columns": ["seen"], "removed_columns": []});
    assert_eq!(sandbox.json("diff t.nck 1 --json"), counts);
    assert_eq!(sandbox.ok("diff t.nck 1 --only changed-from"), "id,city,temp\n2,Lima,19.25\n");
    assert_eq!(sandbox.ok("diff t.nck 3 4"), "0 rows added, 0 removed, 0 changed\n");
}

#[test]
fn every_command_takes_a_table() {
    let sandbox = Sandbox::with_table(CITIES);
    let first = sandbox.table();
    sandbox.write("n.csv", "n\n2\n1\n");
    for line in [
        "import n.csv t.nck --append",
        "import n.csv t.nck --force",
        "import n.csv t.nck --append",
        "set t.nck n 0 7",
        "update t.nck `n = n + 1`",
        "delete t.nck --rows 1",
        "column t.nck rename n m",
        "index t.nck key m",
        "compact t.nck --sort-by m",
    ] {
        sandbox.ok(&format!("{line} --table more"));
    }
    assert_eq!((sandbox.ok("export t.nck - --table more"), sandbox.table()), ("m\n2\n3\n8\n".into(), first));
    assert_eq!(sandbox.json("info t.nck --json")["tables"], json!(["main", "more"]));
    assert!(sandbox.run("import t.nck first.nck").stderr.contains("only its first table"));

    sandbox.ok("table t.nck drop main");
    for line in
        ["show t.nck", "export t.nck -", "set t.nck id 0 1", "delete t.nck --rows 0", "import t.csv t.nck --append"]
    {
        sandbox.refuses(line, 2, &["the first table was dropped", "\"more\""]);
    }
    assert!(sandbox.ok("info t.nck").contains("tables: more"));
    sandbox.ok("table t.nck drop more");
    sandbox.ok("restore t.nck 10 --table more");
    assert_eq!(sandbox.ok("table t.nck"), "table  rows  columns\nmore      3        1\n");
}

#[test]
fn tensors_go_beside_a_table() {
    let sandbox = Sandbox::with_table(CITIES);
    let (mut bytes, grid) = (Vec::new(), newchunk::Tensor::full([2, 2], 1.5f32).unwrap());
    let npy = newchunk::interop::Format::from_extension("grid.npy".as_ref()).unwrap();
    newchunk::interop::export_tensors(&mut bytes, npy, &[("grid".into(), grid)], &[], &Default::default()).unwrap();
    sandbox.write("grid.npy", bytes);
    sandbox.refuses("import grid.npy t.nck --append", 2, &["--beside-tables"]);
    sandbox.refuses("import grid.npy t.nck --force --table a", 2, &["--table"]);
    sandbox.ok("import grid.npy t.nck --append --beside-tables");
    sandbox.ok("set t.nck grid 0,1 4");
    sandbox.ok("set t.nck temp 0 4");

    assert!(sandbox.ok("show t.nck --tensor grid").contains('4') && sandbox.ok("info t.nck").contains("grid"));
    sandbox.ok("restore t.nck 2 --tensors");
    assert!(!sandbox.ok("show t.nck --tensor grid").contains('4') && sandbox.table().contains("Oslo,4"));
}

#[test]
fn a_store_that_was_cut_short_is_salvaged_on_request() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.ok("set t.nck temp 0 1");
    let (whole, table) = (sandbox.read("t.nck").len(), sandbox.table());
    sandbox.ok("set t.nck temp 0 2");
    sandbox.write("cut.nck", &sandbox.read("t.nck")[..whole + 9]);
    sandbox.refuses("backup cut.nck saved.nck", 1, &["salvage"]);
    assert!(sandbox.run("backup cut.nck saved.nck --salvage").stderr.contains("It lacks 1 later version."));
    assert_eq!((sandbox.ok("export saved.nck -"), versions(&sandbox, "saved.nck")), (table, vec![2]));

    sandbox.refuses("backup t.nck saved.nck", 2, &["--force"]);
    sandbox.refuses("backup t.nck t.nck --force", 2, &[]);
    sandbox.ok("backup t.nck saved.nck --force");
    assert_eq!(sandbox.ok("export saved.nck -"), sandbox.table());
}

#[test]
fn unknown_versions_and_tables_are_refused_by_name() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.refuses("show t.nck --version 7", 2, &["version 7 does not exist", "the store has 1"]);
    sandbox.refuses("restore t.nck paper", 2, &["no tag named \"paper\""]);
    sandbox.refuses("diff t.nck 0", 2, &["version 0"]);
    sandbox.refuses("tag t.nck 2024", 2, &["all digits"]);
    sandbox.refuses("tag t.nck paper --drop", 2, &["no tag named"]);
    sandbox.refuses("delete t.nck --rows 0 --table other", 2, &["no table named \"other\"", "\"main\""]);
    sandbox.refuses("import t.csv t.nck --table main", 2, &["a table named \"main\" already", "--force"]);
    sandbox.refuses("backup t.nck copy.nck --table main", 2, &["--table"]);
    sandbox.refuses("retention t.nck --age 30", 2, &["30d"]);
}
