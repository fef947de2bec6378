//! What the board answers to each request.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::pages;
use super::store::Store;
use crate::bench::Results;
use crate::bench::report::{self, MAX_RUNS};
use crate::bench::results::MAX_BYTES;
use crate::bench::upload::{Answer, TOKEN_VARIABLE};

const JSON: &str = "application/json";

struct Board {
    store: Mutex<Store>,
    token: Option<String>,
}

type Shared = State<Arc<Board>>;
/// A status, and the cause in words.
type Refusal = (StatusCode, String);

pub fn router(store: Store, token: Option<String>) -> Router {
    Router::new()
        .route("/", get(list))
        .route("/compare", get(compare))
        .route("/results", post(upload))
        .route("/results/{id}", get(one))
        .route("/results/{id}/json", get(download))
        .with_state(Arc::new(Board { store: Mutex::new(store), token }))
}

fn broken(cause: impl std::fmt::Display) -> Refusal {
    eprintln!("error: {cause}");
    (StatusCode::INTERNAL_SERVER_ERROR, "the board has failed; its log says why".into())
}

/// The database and the charts would hold up the one thread that serves everybody.
async fn apart<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refusal> + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(broken)?
}

impl Board {
    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn json(&self, id: &str) -> Result<String, Refusal> {
        let found = id.parse().map_or(Ok(None), |id| self.store().json(id)).map_err(broken)?;
        found.ok_or_else(|| (StatusCode::NOT_FOUND, format!("There is no result {id}.")))
    }

    fn report(&self, ids: &[String], links: &str) -> Result<String, Refusal> {
        let run = |id: &String| Results::parse(self.json(id)?.as_bytes()).map_err(broken);
        report::page(&ids.iter().map(run).collect::<Result<Vec<_>, _>>()?, links).map_err(broken)
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let given = header(AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default();
        if self.token.as_ref().is_some_and(|token| !same_secret(token, given)) {
            return Err((StatusCode::UNAUTHORIZED, format!("the token is missing or wrong; set {TOKEN_VARIABLE}")));
        }
        // A browser does not let another site's page send this type, so such a page cannot upload to loopback.
        if header(CONTENT_TYPE).split(';').next() != Some(JSON) {
            return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("the content type must be {JSON}")));
        }
        Ok(())
    }
}

/// Takes as long wherever the first difference is.
fn same_secret(secret: &str, given: &str) -> bool {
    secret.len() == given.len()
        && secret.bytes().zip(given.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

async fn page(home: &str, make: impl FnOnce() -> Result<String, Refusal> + Send + 'static) -> Response {
    let answer = apart(make).await.map(Html);
    answer.map_err(|(status, cause)| (status, Html(pages::refusal(home, &cause)))).into_response()
}

async fn list(State(board): Shared) -> Response {
    page("./", move || Ok(pages::list(&board.store().list().map_err(broken)?))).await
}

async fn one(State(board): Shared, Path(id): Path<String>) -> Response {
    let links = pages::home_link("../") + &format!("<a href=\"{}/json\">JSON</a>", report::html::escape(&id));
    page("../", move || board.report(&[id], &links)).await
}

async fn compare(State(board): Shared, Query(fields): Query<Vec<(String, String)>>) -> Response {
    let ids: Vec<String> = fields.into_iter().filter(|(name, _)| name == "id").map(|(_, id)| id).collect();
    page("./", move || match ids.len() {
        1..=MAX_RUNS => board.report(&ids, &pages::home_link("./")),
        _ => Err((StatusCode::BAD_REQUEST, format!("Tick from 1 to {MAX_RUNS} results to compare."))),
    })
    .await
}

async fn download(State(board): Shared, Path(id): Path<String>) -> Response {
    apart(move || board.json(&id)).await.map(|json| ([(CONTENT_TYPE, JSON)], json)).into_response()
}

async fn upload(State(board): Shared, headers: HeaderMap, body: Body) -> Response {
    let (status, answer) = match take(board, &headers, body).await {
        Ok(id) => (StatusCode::CREATED, Answer::Id(id)),
        Err((status, cause)) => (status, Answer::Error(cause)),
    };
    (status, [(CONTENT_TYPE, JSON)], serde_json::json!(answer).to_string()).into_response()
}

async fn take(board: Arc<Board>, headers: &HeaderMap, body: Body) -> Result<i64, Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("results may have at most {MAX_BYTES} bytes"));
    // The body comes first: a client that is still sending would see a broken connection in place of the refusal.
    let json = axum::body::to_bytes(body, MAX_BYTES).await.map_err(|_| too_large())?;
    board.admit(headers)?;
    apart(move || {
        let results = Results::parse(&json).map_err(|cause| (StatusCode::BAD_REQUEST, cause))?;
        // What is stored must open again, and it is stored with indentation.
        if results.to_json().len() > MAX_BYTES {
            return Err(too_large());
        }
        board.store().add(&results).map_err(broken)
    })
    .await
}
