use crate::sandbox::{CITIES, Sandbox};

#[test]
fn a_selection_chooses_columns_and_rows() {
    let sandbox = Sandbox::with_table(CITIES);
    let ids = |flags: &str| sandbox.ok(&format!("export t.nck - --no-header --columns id {flags}")).replace('\n', "");
    assert_eq!(ids("--rows 1..3"), "23");
    assert_eq!(ids("--rows 2.."), "34");
    assert_eq!(ids("--rows ..1"), "1");
    assert_eq!(ids("--rows 4.."), "");
    assert_eq!(ids("--rows 3,0,3"), "414");
    assert_eq!(ids("--where `temp > 0 and city != 'Kobe'`"), "2");
    assert_eq!(ids("--rows 3,0,3 --where `temp > 0`"), "44");
    assert_eq!(ids("--rows 2..4 --where `temp > 0`"), "4");
    assert_eq!(sandbox.ok("export t.nck - --columns temp,id --rows 0"), "temp,id\n-3.5,1\n");
}

#[test]
fn a_name_with_a_comma_or_a_quote_can_be_chosen() {
    let sandbox = Sandbox::with_table("\"a,b\",\"5\"\" pipe\",c\n1,2,3\n");
    assert_eq!(sandbox.ok(r#"export t.nck - --no-header --columns `c,"5"" pipe","a,b"`"#), "3,2,1\n");
    assert_eq!(sandbox.ok(r#"export t.nck - --no-header --columns `5" pipe` --columns c"#), "2,3\n");
}

#[test]
fn flags_shape_the_output() {
    let sandbox = Sandbox::with_table("n,formula\n1,=1+1\n");
    assert_eq!(sandbox.ok("export t.nck - --delimiter semicolon"), "n;formula\n1;=1+1\n");
    assert!(sandbox.ok("export t.nck - --for-spreadsheet").contains("'=1+1"));
    sandbox.ok("export t.nck out.bin --format parquet --compression none");
    sandbox.ok("export t.nck out.parquet --compression gzip");
    assert!(sandbox.read("out.bin").starts_with(b"PAR1"));
    assert_ne!(sandbox.read("out.bin"), sandbox.read("out.parquet"));
}

#[test]
fn a_file_is_replaced_only_by_force() {
    let sandbox = Sandbox::with_table(CITIES);
    sandbox.write("out.csv", "precious");
    sandbox.refuses("export t.nck out.csv", 2, &["out.csv", "--force"]);
    sandbox.refuses("export t.nck out.csv --force --columns nothing", 2, &["nothing"]);
    sandbox.ok("export t.nck out.csv --force");
    assert_eq!(sandbox.read("out.csv"), CITIES.as_bytes());
}

#[test]
fn a_wrong_selection_is_refused_before_any_output() {
    let sandbox = Sandbox::with_table(CITIES);
    for command in ["export t.nck out.csv", "export t.nck -", "show t.nck"] {
        let refuses = |flags: &str, says| sandbox.refuses(&format!("{command} {flags}"), 2, &[says]);
        refuses("--columns tmep", "did you mean \"temp\"");
        refuses("--where `tmep > 1`", "did you mean \"temp\"");
        refuses("--where `temp >`", "--where");
        refuses("--where `temp > 'warm'`", "warm");
        refuses("--rows 1,4", "no row 4");
        refuses("--rows 0..18446744073709551615", "4 rows");
        refuses("--rows 3..1", "ends before");
        refuses("--rows first", "10..20");
    }
    sandbox.refuses("export t.nck out.xlsx", 2, &["out.xlsx", "--format"]);
    sandbox.refuses("export t.nck out.npy", 2, &["tensors"]);
    sandbox.refuses("export t.nck out.csv --compression snappy", 2, &["gzip or zstd"]);
    sandbox.refuses("export t.nck - --format nck", 2, &["only to a file"]);
    sandbox.refuses("export t.nck absent/out.csv", 1, &["absent"]);
}

#[test]
fn an_output_never_replaces_its_own_input() {
    let sandbox = Sandbox::with_table(CITIES);
    #[cfg(unix)]
    std::os::unix::fs::symlink("t.nck", sandbox.path("soft.csv")).unwrap();
    // A symbolic link takes a privilege there.
    #[cfg(windows)]
    std::fs::hard_link(sandbox.path("t.nck"), sandbox.path("soft.csv")).unwrap();
    std::fs::hard_link(sandbox.path("t.nck"), sandbox.path("hard.csv")).unwrap();
    for paths in ["t.nck t.nck", "t.nck ./t.nck --format csv", "t.nck soft.csv", "soft.csv t.nck", "t.nck hard.csv"] {
        sandbox.refuses(&format!("export {paths} --force"), 2, &["same file"]);
    }
    sandbox.refuses("bench t.csv --html t.csv --force", 2, &["same file"]);

    let store = std::fs::File::options().append(true).open(sandbox.path("t.nck")).unwrap();
    assert_eq!(sandbox.command("export t.nck -").stdout(store).output().unwrap().status.code(), Some(2));

    let header = br#"{"a":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}"#;
    sandbox.write("a.safetensors", [&(header.len() as u64).to_le_bytes()[..], &header[..], &[1, 2][..]].concat());
    sandbox.ok("import a.safetensors a.nck");
    sandbox.refuses("export a.nck a.nck --force --format npy --tensor a", 2, &["same file"]);
}
