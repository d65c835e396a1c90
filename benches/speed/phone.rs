//! Round trips to a phone that answers at once.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::scene::{Scene, baseline_hook};
use crate::support::bridge::{FakeBridge, answer};
use crate::support::telegram::USER;
use crate::support::{FakeTelegram, text};
use crate::timing::{self, Timings, case, interleave, report, time};

pub fn telegram() {
    let phone = FakeTelegram::start();
    let scene = Scene::new(json!({ "telegram": phone.config() }));
    scene.wait_for_contact();
    let mut connection = TcpStream::connect(phone.url().trim_start_matches("http://")).unwrap();
    connection.set_nodelay(true).unwrap();
    let head = format!("POST /bot{}/getMe HTTP/1.1\r\ncontent-type: application/json", phone.token);
    let request = format!("{head}\r\ncontent-length: 2\r\n\r\n{{}}");

    let (mut bare, mut out, mut back) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..200 {
        let pause = || std::thread::sleep(Duration::from_millis(5));
        pause();
        bare.push(time(|| {
            connection.write_all(request.as_bytes()).unwrap();
            assert!(connection.read(&mut [0; 4096]).unwrap() > 0);
        }));
        let command = format!("touch file-{round}.");
        let payload = std::fs::File::open(scene.file(&scene.session.before_shell(&command))).unwrap();
        pause();
        let began = Instant::now();
        let hook = scene.hook("before-tool").stdin(payload).stdout(Stdio::piped()).spawn().unwrap();
        let card = phone.wait_card(&command);
        out.push(card.arrived - began);
        pause();
        back.push(time(|| {
            phone.start_tap(USER, &card, &card.button("Approve").data);
            assert!(String::from_utf8_lossy(&hook.wait_with_output().unwrap().stdout).contains("gs-ok-"));
        }));
    }
    let rows = [("one bare HTTP round trip", bare), ("hook start to card sent", out), ("tap to hook exit", back)];
    report("Telegram", &rows.map(|(name, samples)| Timings::new(name, samples)));
}

pub fn bridge() {
    let [ours, theirs] = [(); 2].map(|()| FakeBridge::start());
    [&ours, &theirs].iter().for_each(|bridge| bridge.respond(|request| Some(answer(request, true, ""))));
    let scene = Scene::new(ours.config());
    let call = scene.session.before_shell("npm install");
    let cases = vec![
        scene.case("Gemini Shadow", "before-tool", &call, "gs-ok-"),
        baseline_hook(&scene, &theirs, "bash, jq and Python", &call, "allow"),
    ];
    report("An approval through ShadowBridge", &interleave(60, cases));
}

pub fn chat() {
    let (home, phone) = (crate::support::Home::new(), FakeTelegram::start());
    home.config(json!({ "telegram": phone.config() }));
    home.setup();
    let mut daemon = home.gemini_command("gemini-shadow", &["daemon"]);
    let _daemon = crate::support::process::Running::spawn(&mut daemon);
    let mut turns = 0;
    let warm = case("a warm chat turn, update to reply", || {
        turns += 1;
        let reply = format!("reply number {turns}.");
        home.model.script([text(&reply)]);
        let began = Instant::now();
        phone.say("hello");
        phone.wait_message(&reply).arrived - began
    });
    // In a home of its own, so that it runs without our hooks.
    let plain = crate::support::Home::new();
    let headless = case("gemini -p", || timing::time(|| _ = plain.headless("hello", &[]).output().ok()));
    report("A chat turn with an instant model", &interleave(20, vec![warm, headless]));
}
