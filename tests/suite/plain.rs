//! Plain `gemini` with the extension, decided from Telegram.

use crate::support::{DONE, FakeTelegram, Home, eight_calls};

#[test]
fn six_everyday_calls_run_on_a_tap_with_no_key_pressed() {
    let (home, phone) = (Home::new(), FakeTelegram::start());
    home.config(serde_json::json!({ "telegram": phone.config() }));
    home.setup();
    let desk = home.gemini(&[]);
    desk.wait_for("approvals go to Telegram");
    let mut seen = 0;
    for (name, call, proof) in eight_calls().into_iter().take(6) {
        home.model.script([call]);
        desk.submit(name);
        let card = phone.wait_card_after(seen, "Request ");
        assert!(!home.has(proof), "{name} ran unasked");
        phone.tap(&card, "Approve");
        home.wait_file(proof);
        phone.wait_edit(&card, "Approved by");
        seen = phone.wait_message_after(card.id, DONE).id;
        desk.wait_idle();
    }
}
