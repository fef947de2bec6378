//! The board, each on a free port of loopback.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::bench::{MARKUP, fixture, marked_up};
use crate::filterscope;

const TOKEN: &str = "FILTERSCOPE_BOARD_TOKEN";
const JSON: &str = "application/json";

struct Board {
    child: Child,
    url: String,
    agent: ureq::Agent,
}

fn command(folder: &Path, token: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_filterscope-board"));
    command.current_dir(folder).args(["--db", "board.db", "--listen", "127.0.0.1:0"]).env(TOKEN, token);
    command
}

impl Board {
    fn start(folder: &Path, token: &str) -> Self {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let child = command(folder, token).stdout(Stdio::piped()).spawn().unwrap();
        let mut board = Self { child, url: String::new(), agent };
        let line = BufReader::new(board.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        board.url = line.strip_prefix("listening on ").unwrap().into();
        board
    }

    fn get(&self, path: &str) -> (u16, String) {
        let mut response = self.agent.get(format!("{}{path}", self.url)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    fn post(&self, content_type: &str, token: &str, body: impl ToString) -> u16 {
        let request = self.agent.post(format!("{}/results", self.url)).content_type(content_type);
        request.header("Authorization", format!("Bearer {token}")).send(body.to_string()).unwrap().status().as_u16()
    }

    /// A page as Chromium holds it after loading.
    fn browse(&self, path: &str) -> String {
        let profile = tempdir().unwrap();
        let output = Command::new(std::env::var_os("FILTERSCOPE_CHROMIUM").unwrap_or("chromium".into()))
            .args([
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--no-proxy-server",
                "--disable-background-networking",
            ])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .args(["--dump-dom", &format!("{}{path}", self.url)])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn an_upload_needs_the_token_prints_its_link_and_survives_a_restart() {
    let folder = tempdir().unwrap();
    let board = Board::start(folder.path(), "secret");
    let upload = |token: &str, file: &str| {
        let arguments = ["bench", "variants", "--device=cpu", "-o", file, "--upload", &format!("{}/", board.url)];
        filterscope(folder.path()).args(arguments).env(TOKEN, token).output().unwrap()
    };
    let refused = upload("secreT", "refused.json");
    assert!(
        refused.status.code() == Some(1) && String::from_utf8_lossy(&refused.stderr).contains(TOKEN),
        "{refused:?}"
    );
    assert!(folder.path().join("refused.json").exists());
    let taken = String::from_utf8(upload("secret", "taken.json").stdout).unwrap();
    assert_eq!(taken.lines().last().unwrap(), format!("{}/results/1", board.url));

    drop(board);
    let board = Board::start(folder.path(), "");
    let saved: Value = serde_json::from_slice(&fs::read(folder.path().join("taken.json")).unwrap()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&board.get("/results/1/json").1).unwrap()["host"], saved["host"]);
    assert_eq!([board.get("/results/1").0, board.get("/results/2").0], [200, 404]);
}

#[test]
fn bad_requests_are_refused_and_leave_nothing() {
    let folder = tempdir().unwrap();
    let board = Board::start(folder.path(), "secret");
    assert_eq!(board.post(JSON, "", fixture()), 401);
    assert_eq!(board.post("text/plain", "secret", fixture()), 415);
    assert_eq!(board.post(JSON, "secret", json!({"version": 1})), 400);
    assert_eq!(board.post(JSON, "secret", " ".repeat((2 << 20) + 1)), 413);
    assert!(board.get("/").1.contains("No results yet"));
    assert_eq!(["/compare", "/compare?id=1", "/results/one"].map(|path| board.get(path).0), [400, 404, 404]);
}

#[test]
fn a_version_1_database_opens_and_takes_more() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("board.db"), include_bytes!("../fixtures/board-v1.db")).unwrap();
    let board = Board::start(folder.path(), "");
    assert_eq!(board.post(JSON, "", fixture()), 201);
    let (status, page) = board.get("/compare?id=2&id=1");
    let name = fixture()["host"]["gpus"][0]["name"].as_str().unwrap().to_owned();
    assert!(status == 200 && page.contains(&format!("{name} vs {name}")));
}

#[test]
fn a_newer_or_foreign_database_is_left_alone() {
    let newer = (&include_bytes!("../fixtures/board-v1.db")[..], "PRAGMA user_version = 2", "needs a newer board");
    for (bytes, change, cause) in [newer, (&[], "CREATE TABLE notes (text)", "another program's")] {
        let folder = tempdir().unwrap();
        let path = folder.path().join("board.db");
        fs::write(&path, bytes).unwrap();
        rusqlite::Connection::open(&path).unwrap().execute_batch(change).unwrap();
        let (before, output) = (fs::read(&path).unwrap(), command(folder.path(), "").output().unwrap());
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
        assert!(before == fs::read(&path).unwrap());
    }
}

#[test]
#[ignore = "needs Chromium"]
fn browser_pages_show_uploaded_markup_as_text() {
    let folder = tempdir().unwrap();
    let board = Board::start(folder.path(), "");
    assert_eq!([fixture(), marked_up()].map(|results| board.post(JSON, "", results)), [201; 2]);
    let as_text = MARKUP.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    for (path, wanted) in [("/", "name=\"id\" value=\"2\""), ("/compare?id=1&id=2", "</polyline>")] {
        let page = board.browse(path);
        assert!(page.contains(wanted) && page.contains(&as_text), "{path}");
        assert!(!page.contains("<b id=\"loud\">") && !page.contains("</script></"), "{path}");
    }
}
