//! Races of desk against phone, on a model of Gemini that is slow to draw and slow to read its keys.

use proptest::prelude::*;

use super::*;
use crate::gemini::screen::tests::{PROMPT, command_dialog, read};
use crate::wire::relay::{self, Closer, Expected};

struct Play {
    /// Everything that reached Gemini.
    received: Vec<String>,
    ending: Option<Report>,
}

/// Times are in milliseconds after the dialog was announced.
fn play(shown: &str, desk_input: (u64, &str), phone_at: u64, lag: u64) -> Play {
    let start = Instant::now();
    let (mut pilot, mut desk, mut play) =
        (Pilot::default(), Desk::default(), Play { received: Vec::new(), ending: None });
    let (mut screen, mut since, mut redraw) = (read(PROMPT), start, None);
    let (mut typed, mut has_opened) = (Some(desk_input), false);
    for time in (0..20_000).step_by(5) {
        let now = start + Duration::from_millis(time);
        if let Some((_, next)) = redraw.take_if(|(at, _)| *at <= time) {
            (screen, since, has_opened) = (next, now, true);
        }
        let mut keys = Vec::new();
        // A person answers only a dialog that they can see, or could a moment ago.
        let sees_dialog =
            has_opened && (matches!(screen, Screen::Dialog(_)) || now < since + Duration::from_millis(300));
        if let Some((_, input)) = typed.take_if(|(at, _)| *at <= time && sees_dialog) {
            keys.extend(desk.admit(input.as_bytes(), now).then(|| input.to_owned()));
        }
        let moment = &mut Moment { now, screen: &screen, since, drawn: since, desk: &mut desk, gemini_in_front: true };
        if time == 0 {
            pilot.order(1, Order::Expect { dialog: Expected::Command("touch a".into()), memo: String::new() }, moment);
        }
        if time == phone_at / 5 * 5 {
            let steps = vec![relay::Key::Option("Allow once".into()).into()];
            pilot.order(1, Order::Press { steps, by_person: true }, moment);
        }
        pilot.look(moment);
        let effects = std::mem::take(&mut pilot.effects);
        keys.extend((!effects.keys.is_empty()).then_some(effects.keys));
        for key in keys.into_iter().filter(|key| key != "\x1b[I") {
            redraw = redraw.or(Some((time + lag, read(PROMPT))));
            play.received.push(key);
        }
        for (_, report) in effects.reports {
            match report {
                Report::Ready => redraw = Some((time + lag, read(&command_dialog(shown, "")))),
                Report::Shown { .. } => {}
                ending => assert!(play.ending.replace(ending).is_none()),
            }
        }
    }
    play
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn one_key_reaches_the_dialog_and_the_report_says_whose(
        desk_at in 0..1500u64,
        phone_at in 0..1500u64,
        lag in prop_oneof![5..100u64, 100..2500u64],
    ) {
        let play = play("touch a", (desk_at, "2"), phone_at, lag);
        prop_assert_eq!(play.received.len(), 1);
        let closer = if play.received[0] == "1" { Closer::Relay } else { Closer::DeskDenied };
        prop_assert_eq!(play.ending, Some(Report::Closed(closer)));
    }
}

#[test]
fn a_focus_event_does_not_hold_the_phone_back() {
    assert_eq!(play("touch a", (0, "\x1b[I"), 0, 10).received, ["1"]);
}

#[test]
fn another_commands_dialog_gets_no_key() {
    let play = play("touch b", (u64::MAX, ""), 0, 10);
    assert_eq!((play.received.len(), play.ending), (0, Some(Report::Unrecognised)));
}
