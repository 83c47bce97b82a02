//! Each statement is one commit, or none.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};

use crate::{Fixture, GROUP};

#[tokio::test(flavor = "multi_thread")]
async fn each_statement_is_one_commit() {
    let fixture = Fixture::counting(2 * GROUP + 10);
    let plain = "create table own as select * from t";
    fixture.rows(plain).await;
    for statement in [
        "insert into TABLE values (-1, 5), (-2, null)",
        "insert into TABLE (id) values (-3)",
        "insert into TABLE select id + 1000000, n from TABLE where n = 3",
        "update TABLE set n = n * 2 where id > 100 and id % 3 = 0",
        "update TABLE set id = n, n = id where n = 7 and id < 100",
        "update TABLE set n = 100 / n where n > 0 and id < 50",
        "update TABLE set n = null where id = 4",
        "delete from TABLE where n = 1",
        "delete from TABLE where id % 7 = 0 or n is null",
        "delete from TABLE where id between 5 and 70000 and abs(n) > 4",
    ] {
        let before = fixture.version();
        let count = fixture.rows(&statement.replace("TABLE", "t")).await;
        assert_eq!(count, fixture.rows(&statement.replace("TABLE", "own")).await, "{statement}");
        assert_eq!(fixture.version(), before + 1, "{statement}");
        let summary = "select count(*), count(n), sum(id), sum(n), sum(id * n) from";
        assert_eq!(
            fixture.rows(&format!("{summary} t")).await,
            fixture.rows(&format!("{summary} own")).await,
            "{statement}"
        );
    }
    fixture.rows("truncate table t").await;
    assert_eq!(fixture.rows("select count(*) from t").await, ["0"]);
    fixture.store.verify().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_that_fails_or_is_not_run_commits_nothing() {
    let fixture = Fixture::counting(2 * GROUP);
    let before = fixture.version();
    for (statement, message) in [
        ("update t set n = 1 / id", "Divide by zero"),
        ("delete from t where 1 / id = 0", "Divide by zero"),
        ("insert into t select id, 1 / (id - 131000) from t", "Divide by zero"),
        ("insert overwrite t select id, 1 / (id - 131000) from t", "Divide by zero"),
        ("update t set id = null where id = 3", r#"column "id""#),
        ("insert into t (n) values (1)", "null"),
        ("replace into t values (1, 1)", "needs a table with a key"),
        ("delete from t where id in (select id from t where n = 1)", "not supported"),
        ("delete from t limit 1", "not supported"),
    ] {
        let error = fixture.error(statement).await;
        assert!(error.contains(message), "{statement}: {error}");
    }
    fixture.rows("explain delete from t").await;
    assert_eq!(fixture.rows("delete from t where 1 = 2").await, ["0"]);
    assert_eq!(fixture.rows("update t set n = 0 where id < 0").await, ["0"]);
    drop(fixture.store.begin().unwrap());
    assert_eq!(fixture.version(), before);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_cancelled_statement_commits_nothing() {
    for statement in ["update t set n = pause(n)", "insert into t select id, pause(n) from t"] {
        let fixture = Fixture::counting(10);
        let ((reached, has_reached), (go_on, may_go_on)) = (channel(), channel::<()>());
        let may_go_on: std::sync::Mutex<Receiver<()>> = may_go_on.into();
        let pause = move |arguments: &[ColumnarValue]| {
            reached.send(()).unwrap();
            may_go_on.lock().unwrap().recv().unwrap();
            Ok(arguments[0].clone())
        };
        let pause = create_udf("pause", vec![DataType::Int64], DataType::Int64, Volatility::Volatile, Arc::new(pause));
        fixture.context.register_udf(pause);

        let before = fixture.version();
        let running = tokio::spawn(fixture.context.sql(statement).await.unwrap().collect());
        has_reached.recv().unwrap();
        running.abort();
        if statement.starts_with("insert") {
            // Its input pauses within the task itself.
            go_on.send(()).unwrap();
        }
        assert!(running.await.unwrap_err().is_cancelled());
        _ = go_on.send(());
        // This waits until the statement has let go of the store.
        drop(fixture.store.begin().unwrap());
        assert_eq!(fixture.version(), before, "{statement}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_works_on_the_rows_as_other_writers_left_them() {
    let fixture = Fixture::counting(10);
    let mut other = fixture.store.begin().unwrap();
    other.delete(&[0, 1]).unwrap();
    let waiting = tokio::spawn(fixture.context.sql("update t set n = -1 where id = 5").await.unwrap().collect());
    std::thread::sleep(std::time::Duration::from_millis(200));
    other.commit().unwrap();
    waiting.await.unwrap().unwrap();
    assert_eq!(fixture.rows("select id from t where n = -1").await, ["5"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_stays_unique() {
    let fixture = Fixture::counting(GROUP + 5);
    let mut transaction = fixture.store.begin().unwrap();
    transaction.set_key(&["id"]).unwrap();
    transaction.commit().unwrap();
    assert!(fixture.error("insert into t values (3, 0)").await.contains("t.nck"));
    assert!(fixture.error("update t set id = 1 where id = 2").await.contains("t.nck"));
    fixture.rows("update t set id = id - 1").await;
    assert_eq!(fixture.rows("replace into t values (3, 77), (-5, 78)").await, ["2"]);
    assert_eq!(fixture.rows("select id from t where n > 70 order by n").await, ["3", "-5"]);
    assert_eq!(fixture.rows("select count(*) from t").await, [(GROUP + 6).to_string()]);
}

#[tokio::test]
async fn the_columns_of_a_key_change_together() {
    let fixture = Fixture::counting(1);
    fixture.rows("insert into t values (0, 1), (1, 0)").await;
    let mut transaction = fixture.store.begin().unwrap();
    transaction.set_key(&["id", "n"]).unwrap();
    transaction.commit().unwrap();
    fixture.rows("update t set id = n, n = id").await;
    assert_eq!(fixture.rows("select id, n from t").await, ["0 0", "1 0", "0 1"]);
    assert!(fixture.error("update t set id = 0, n = 0").await.contains("repeated"));
    assert_eq!(fixture.store.refresh().unwrap().key(), ["id", "n"]);
}
