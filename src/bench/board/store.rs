//! The board's database. Its version is SQLite's `user_version`.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, params};

use crate::bench::Results;
use crate::error::{Error, Result};

/// Tells a board's file from any other program's.
const APPLICATION: i32 = i32::from_be_bytes(*b"FScp");
const VERSION: i32 = 1;
/// The columns before `json` repeat what the list shows, so that listing parses nothing.
const SCHEMA: &str = "CREATE TABLE uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    received TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    device TEXT NOT NULL,
    cpu TEXT NOT NULL,
    quick INTEGER NOT NULL,
    measurements INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT";

pub struct Store(Connection);

/// An upload, as the list shows it.
pub struct Entry {
    pub id: i64,
    /// In UTC.
    pub received: String,
    pub device: String,
    pub cpu: String,
    pub quick: bool,
    pub measurements: u32,
    pub failures: u32,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::file(path, error);
        let connection = Connection::open(path).map_err(failed)?;
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                     FROM pragma_application_id, pragma_user_version";
        match connection.query_row(query, [], |row| <(i32, i32, i64)>::try_from(row)).map_err(failed)? {
            (APPLICATION, VERSION, _) => {}
            (APPLICATION, newer, _) => {
                return Err(Error::file(path, format!("a database of version {newer} needs a newer board")));
            }
            (0, 0, 0) => {
                let marks = format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION}");
                connection.execute_batch(&format!("BEGIN; {SCHEMA}; {marks}; COMMIT")).map_err(failed)?;
            }
            _ => return Err(Error::file(path, "is another program's database; give a new file's name")),
        }
        Ok(Self(connection))
    }

    /// Gives its id.
    pub fn add(&self, results: &Results) -> rusqlite::Result<i64> {
        let (measurements, failures) = (results.measurements.len() as u32, results.failures() as u32);
        self.0.execute(
            "INSERT INTO uploads (device, cpu, quick, measurements, failures, json) VALUES (?, ?, ?, ?, ?, ?)",
            params![
                results.device_name(),
                results.host.cpu_name(),
                results.quick,
                measurements,
                failures,
                results.to_json()
            ],
        )?;
        Ok(self.0.last_insert_rowid())
    }

    pub fn json(&self, id: i64) -> rusqlite::Result<Option<String>> {
        self.0.query_row("SELECT json FROM uploads WHERE id = ?", [id], |row| row.get(0)).optional()
    }

    /// The newest first.
    pub fn list(&self) -> rusqlite::Result<Vec<Entry>> {
        let query = "SELECT id, received, device, cpu, quick, measurements, failures FROM uploads ORDER BY id DESC";
        let entry = |row: &rusqlite::Row| {
            let (id, received, device, cpu, quick, measurements, failures) = row.try_into()?;
            Ok(Entry { id, received, device, cpu, quick, measurements, failures })
        };
        self.0.prepare(query)?.query_map([], entry)?.collect()
    }
}
