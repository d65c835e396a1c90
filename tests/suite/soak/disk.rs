//! A disk that fills up, and a store that is damaged.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{seed, sized};
use crate::scene::{Scene, assert_has, assert_verdict};
use crate::support::{Running, until};

const STATE: &str = ".local/share/gemini-shadow";
const PAGE: u64 = 4096;

fn store(scene: &Scene) -> PathBuf {
    scene.home.path.join(STATE).join("store.db")
}

/// Has one rule, and an audit trail and a history of many pages.
fn stopped_with_records() -> Scene {
    let scene = Scene::new();
    scene.decide("touch kept", "Always Allow");
    scene.home.cli(&["stop"]).ok();
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)";
    let fill = format!(
        "{rows} INSERT INTO audit (at, project, session, tool, summary, outcome)
             SELECT unixepoch() * 1000, '/p', 'one', 't', 'row ' || i || hex(zeroblob(50)), 'allowed' FROM n;
         {rows} INSERT INTO history (session, at, speaker, text)
             SELECT 'one', unixepoch() * 1000, 'user', hex(zeroblob(50)) FROM n;"
    );
    rusqlite::Connection::open(store(&scene)).unwrap().execute_batch(&fill).unwrap();
    scene
}

fn overwrite(scene: &Scene, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(store(scene)).unwrap().write_all_at(bytes, offset).unwrap();
}

/// Where the first page of a table or index starts.
fn root_of(scene: &Scene, name: &str) -> u64 {
    let (connection, query) =
        (rusqlite::Connection::open(store(scene)), "SELECT rootpage FROM sqlite_schema WHERE name = ?");
    u64::from(connection.unwrap().query_row(query, [name], |row| row.get::<_, u32>(0)).unwrap() - 1) * PAGE
}

/// Reads and writes every table.
fn assert_works(scene: &Scene) {
    scene.fire("before-agent", scene.session.before_agent("go"));
    assert_eq!(scene.decide("touch new", "Deny")["decision"], "deny");
    scene.home.cli(&["rules", "list"]).ok();
    assert_eq!(scene.audit().last().unwrap()["outcome"], "denied");
}

/// Leaves the daemon stopped, for the next file.
fn assert_recovers_from(scene: &Scene, damaged: &[u8]) {
    fs::write(store(scene), damaged).unwrap();
    assert_works(scene);
    scene.home.cli(&["stop"]).ok();
}

#[test]
fn damage_to_the_trail_or_the_history_is_reported_and_costs_no_rule() {
    for name in ["audit", "audit_by_request", "history", "rules_by_grant"] {
        let scene = stopped_with_records();
        overwrite(&scene, root_of(&scene, name), b"damage");
        assert_works(&scene);
        let news = scene.phone.wait_message("the store was damaged").text;
        assert_has(&news, "Rules saved: 1");
        assert_has(&scene.home.read(news.split_once("Kept as: ").unwrap().1), "damage");
        assert_eq!(scene.gate("touch kept").output()["decision"], "allow");
        assert_eq!(scene.audit().len() > 400, name != "audit", "{name}");
    }
}

#[test]
fn a_column_that_damage_has_renamed_is_repaired() {
    let scene = stopped_with_records();
    let column = fs::read(store(&scene)).unwrap().windows(7).position(|window| window == b"summary").unwrap();
    overwrite(&scene, column as u64, b"garble");
    assert_works(&scene);
    assert_has(&scene.phone.wait_message("the store was damaged").text, "Rules saved: 1");
}

#[test]
fn the_daemon_recovers_from_damage_to_any_field_of_the_header() {
    let scene = stopped_with_records();
    let sound = fs::read(store(&scene)).unwrap();
    let fields = [0..16, 16..18, 18..19, 19..20, 20..21, 21..24].into_iter();
    for field in fields.chain((24..72).step_by(4).map(|start| start..start + 4)) {
        for byte in [0, 0x55] {
            let mut bytes = sound.clone();
            bytes[field.clone()].fill(byte);
            println!("{byte} in {field:?}");
            assert_recovers_from(&scene, &bytes);
        }
    }
}

#[test]
fn a_request_outlives_damage_that_comes_while_it_waits() {
    let scene = stopped_with_records();
    let bytes = fs::read(store(&scene)).unwrap();
    let middle = bytes.windows(8).rposition(|window| window == b"row 2000").unwrap() as u64;
    let (hook, card) = scene.ask("touch x");
    overwrite(&scene, middle / PAGE * PAGE, b"damage");
    assert!((350..402).contains(&scene.audit().len()), "the rows on both sides of the damage are saved");
    scene.phone.wait_message("the store was damaged");
    scene.phone.tap(&card, "Always Allow");
    assert_eq!(hook.output()["decision"], "allow");
    scene.home.kill_daemon();
    assert_eq!(scene.audit().last().unwrap()["outcome"], "approved");
    assert_has(scene.home.cli(&["rules", "list"]).ok(), "rule 2: ");
}

#[test]
fn the_daemon_recovers_from_random_damage_anywhere_in_the_file() {
    let scene = stopped_with_records();
    let (sound, mut random) = (fs::read(store(&scene)).unwrap(), StdRng::seed_from_u64(seed()));
    for round in 0..sized(15, 300) {
        let mut bytes = sound.clone();
        // The first pages hold the schema, the rules and the notes, and a page is filled from its end.
        let pages = if random.random_bool(0.7) { 12 } else { bytes.len() / PAGE as usize };
        let within = [0..40, 3700..4000, 0..4000][random.random_range(0..3)].clone();
        let start = random.random_range(0..pages) * PAGE as usize + random.random_range(within);
        let length = random.random_range(1..64);
        random.fill(&mut bytes[start..start + length]);
        println!("round {round}: {length} bytes at {start}");
        assert_recovers_from(&scene, &bytes);
    }
}

#[test]
fn on_a_full_disk_nothing_is_approved_off_the_record_and_all_works_once_there_is_room() {
    let scene = Scene::new();
    let state = scene.home.path.join(STATE);
    fs::create_dir_all(&state).unwrap();
    let on_small_disk = r#"mount -t tmpfs -o size=1m tmpfs "$0" && exec gemini-shadow daemon"#;
    let mut command = scene.home.command("unshare");
    let mut daemon =
        Running::spawn(command.args(["--map-root-user", "--mount", "sh", "-c", on_small_disk]).arg(&state));
    until("the daemon", || {
        assert!(daemon.is_running(), "this test needs user namespaces: {}", daemon.stderr());
        daemon.stdout().contains("daemon start")
    });
    scene.decide("touch kept", "Always Allow");
    let ((approved, first), (denied, second)) = (scene.ask("touch a"), scene.ask("touch b"));

    let filler = format!("/proc/{}/root{}/filler", daemon.pid(), state.display());
    assert_eq!(fs::write(&filler, vec![0; 2 << 20]).unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    assert_verdict(&scene.gate("touch c").output(), "ask", "disk is full");
    assert_verdict(&scene.gate("touch kept").output(), "ask", "disk is full");
    assert_has(&scene.home.cli(&["rules", "add", "--prefix", "make"]).stderr, "disk is full");
    for button in ["Always Allow", "Approve"] {
        assert_has(&scene.phone.tap(&first, button), "disk is full");
    }
    scene.phone.tap(&second, "Deny");
    assert_eq!(denied.output()["decision"], "deny");

    fs::remove_file(filler).unwrap();
    scene.phone.tap(&first, "Approve");
    assert_eq!(approved.output()["decision"], "allow");
    assert_eq!(scene.gate("touch kept").output()["decision"], "allow");
    assert_eq!(scene.home.cli(&["rules", "list"]).ok().matches("rule ").count(), 1);
}
