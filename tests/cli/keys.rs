//! Keys, loading day after day, and computed updates.

use crate::sandbox::{CITIES, Sandbox};

#[test]
fn one_command_loads_every_day_and_the_first_creates_the_store() {
    let sandbox = Sandbox::new();
    let days = [
        ("id,n,zip,note\n1,1,007,\n2,2,010,\n", "0 updated, 2 inserted"),
        ("id,n,zip,note\n3,3,123,\n3,4,124,\n", "0 updated, 1 inserted"),
        ("id,n,zip,note,late\n4,2.5,125,7,true\n", "widened the column \"n\" from i64 to f64"),
        ("id,zip\n1,008\n", "1 updated, 0 inserted"),
    ];
    for (rows, says) in days {
        sandbox.write("day.csv", rows);
        let run = sandbox.run("import day.csv t.nck --key id --upsert --duplicates last --evolve");
        assert!(run.status == Some(0) && run.stderr.contains(says), "{rows}: {}", run.stderr);
    }
    assert_eq!(sandbox.table(), "id,n,zip,note,late\n1,1.0,008,,\n2,2.0,010,,\n3,4.0,124,,\n4,2.5,125,7,true\n");
    assert_eq!(sandbox.json("info t.nck --json")["columns"][3]["type"], "i64");

    let before = sandbox.read("t.nck");
    sandbox.ok("import day.csv t.nck --upsert --evolve");
    assert!(sandbox.read("t.nck") == before);

    sandbox.ok("import day.csv appended.nck --append");
    sandbox.ok("import day.csv matched.nck --upsert-on id");
    assert_eq!(sandbox.ok("index matched.nck"), "no key and no index\n");
}

#[test]
fn evolving_takes_files_that_differ_and_never_makes_numbers_of_other_things() {
    let sandbox = Sandbox::with_table("id,day,n\n1,2024-01-01,1\n");
    sandbox.ok("column t.nck cast id i8");
    sandbox.write("word.csv", "id,n\n2,2\n3,many\n");
    sandbox.refuses("import word.csv t.nck --append --evolve", 1, &["word.csv, line 3, column \"n\""]);
    assert!(!sandbox.run("import word.csv t.nck --append --evolve").stderr.contains("--evolve"));
    sandbox.write("ticks.csv", "id,day\n2,17\n");
    sandbox.refuses("import ticks.csv t.nck --append --evolve", 1, &["line 2, column \"day\""]);
    sandbox.write("a.csv", "id,day,n\n2,2024-01-02 10:00:00,2\n");
    sandbox.write("b.csv", "id,day,n,sky\n3,2024-01-03,3,clear\n");
    sandbox.write("c.jsonl", "{\"id\": 4, \"n\": 0.5}\n");
    sandbox.refuses("import b.csv t.nck --append", 1, &["--evolve"]);
    sandbox.ok("import a.csv b.csv c.jsonl t.nck --append --evolve");
    let table = "id,day,n,sky\n1,2024-01-01 00:00:00,1.0,\n2,2024-01-02 10:00:00,2.0,\n3,2024-01-03 00:00:00,3.0,clear\n4,,0.5,\n";
    assert_eq!(sandbox.table().replace('T', " "), table);
    assert_eq!(sandbox.json("info t.nck --json")["columns"][0]["type"], "i8");

    sandbox.write("wide.csv", "id,n\n300,1\n5,1,1\n");
    sandbox.ok("import wide.csv t.nck --append --evolve --skip-bad-rows");
    assert!(sandbox.table().ends_with("300,,1.0,\n"));
}

#[test]
fn a_repeated_key_is_refused_by_its_value_and_place() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.write("twice.csv", "id,city\n8,Bern\n9,Rome\n8,Graz\n");
    sandbox.refuses("import twice.csv new.nck --key id", 1, &["twice.csv, row 2", "id = 8 is repeated"]);
    sandbox.refuses("import twice.csv new.nck --key idd", 2, &["did you mean \"id\""]);
    sandbox.refuses("import t.csv t.nck --upsert", 1, &["no key"]);
    sandbox.refuses("import t.csv t.nck --append --duplicates last", 2, &["--upsert"]);
    sandbox.refuses("index t.nck key temp", 1, &["f64 cannot be in a key"]);
    sandbox.ok("index t.nck key id");
    sandbox.ok("index t.nck create city");
    assert!(sandbox.ok("info t.nck").contains("\nkey: id\nindexes: city\n"));
    assert_eq!(sandbox.json("info t.nck --json")["key"], serde_json::json!(["id"]));

    sandbox.refuses("import t.csv t.nck --append", 1, &["t.csv, row 0", "id = 1 is repeated: the table has it"]);
    sandbox.refuses("import twice.csv t.nck --upsert", 1, &["same key, id = 8", "`duplicates`"]);
    sandbox.refuses("import twice.csv t.nck --upsert --key city", 1, &["the table's key is [\"id\"]"]);
    sandbox.refuses("set t.nck id 0 2", 2, &["id = 2 is repeated, in rows 0 and 1"]);
    sandbox.refuses("column t.nck drop id", 2, &["key"]);

    sandbox.write("fix.csv", "id,city\n1,Bergen\n9,Rome\n");
    sandbox.ok("import fix.csv t.nck --upsert --when new");
    assert!(sandbox.table().contains("1,Oslo") && sandbox.table().ends_with("9,Rome,\n"));
    sandbox.write("fix.csv", "id,city\n1,Bergen\n10,Bari\n");
    sandbox.ok("import fix.csv t.nck --upsert --when matched");
    assert!(sandbox.table().contains("1,Bergen") && sandbox.table().ends_with("9,Rome,\n"));
}

#[test]
fn the_last_of_several_files_wins_each_cell_that_it_has() {
    let sandbox = Sandbox::new();
    sandbox.write("1.csv", "id,a\n1,first\n2,first\n");
    sandbox.write("2.csv", "id,a,b\n1,second,second\n2,second,second\n");
    sandbox.write("3.csv", "id,a\n1,third\n");
    sandbox.ok("import 1.csv 2.csv 3.csv t.nck --upsert-on id --duplicates last");
    assert_eq!(sandbox.table(), "id,a,b\n1,third,second\n2,second,second\n");
    sandbox.refuses("import 1.csv 2.csv t.nck --upsert-on id --duplicates first", 1, &["sets this column too"]);
}

#[test]
fn update_computes_and_a_dry_run_only_counts() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.ok("column t.nck cast temp f32");
    let before = sandbox.read("t.nck");
    assert_eq!(sandbox.ok("update t.nck `temp = temp * 2` --where `id > 1` --dry-run"), "Would update 3 rows.\n");
    assert_eq!(sandbox.ok("set t.nck city --where `id > 2` Rome --dry-run"), "Would set 2 cells.\n");
    assert_eq!(sandbox.ok("delete t.nck --where `id > 3` --dry-run"), "Would delete 1 row, leaving 3.\n");
    assert!(sandbox.read("t.nck") == before);

    sandbox.refuses("update t.nck `temp = temp / 3` --dry-run", 1, &["column \"temp\", row 0", "--round-floats"]);
    sandbox.refuses("update t.nck `id = id / 2`", 1, &["column \"id\", row 0: 0.5"]);
    sandbox.refuses("update t.nck `warm = temp > 5`", 2, &["--add-columns"]);
    sandbox.refuses("update t.nck `id = id +`", 2, &["at the end of the update"]);
    sandbox.refuses("update t.nck `id = city`", 2, &["expected i64, found utf8"]);
    sandbox.ok("update t.nck `temp = temp / 3, warm = temp > ?` `city = ?` --where `id < ?` --param 5 --param O'Hare --param 3 --round-floats --add-columns");
    assert_eq!(
        sandbox.table(),
        "id,city,temp,warm\n1,O'Hare,-1.1666666,false\n2,O'Hare,6.4166665,true\n3,Pune,,\n4,Kobe,8.5,\n"
    );
}
