//! A card as lines of chat, with its answers spelt out.

use crate::hub::{Answer, Card};
use crate::irc::wrap;
use crate::text::{self, Block};

/// Whether all of the card can be shown, on any channel, within `most` lines.
pub fn fits(card: &Card, most: usize) -> bool {
    let whole = text::plain(&card.blocks());
    whole.len() <= most * wrap::NARROWEST && wrap::exactly(&whole, wrap::NARROWEST).len() <= most
}

/// `nick` is whom the answers are addressed to.
pub fn render(card: &Card, nick: &str, fits: bool) -> String {
    let id = &card.id;
    let too_long = [
        Block::Code { language: "", text: card.call.summary.clone() },
        Block::Text(format!(
            "This is too long to show here, so it cannot be approved here. `gemini-shadow pending` on {} shows it.",
            card.session.host
        )),
    ];
    let mut text =
        format!("Request {id}: {}", text::plain(&card.blocks_with(if fits { &card.details } else { &too_long })));

    let wider = card.choices.iter().filter(|_| fits).filter_map(|choice| match choice.answer {
        Answer::Wider(index) => Some(format!("{} = {}", index + 1, choice.label)),
        _ => None,
    });
    let wider = wider.collect::<Vec<_>>().join(" · ");
    if !wider.is_empty() {
        text += &format!("\nWider grants, with \"{nick}: allow {id} NUMBER\": {wider}");
    }
    let answers = [
        (fits && card.offers(&Answer::Approve), "approve", ""),
        (fits && card.question.is_some(), "answer", " NUMBER or TEXT"),
        (true, "deny", " reason"),
        (fits && card.offers(&Answer::Always), "always", ""),
        (card.offers(&Answer::Desk), "desk", ""),
    ];
    let offered = answers.iter().filter(|(is_offered, ..)| *is_offered);
    let answers: Vec<_> = offered.map(|(_, verb, rest)| format!("{nick}: {verb} {id}{rest}")).collect();
    format!("{text}\nAnswer by {} with  {}", card.deadline_text(), answers.join("  |  "))
}

/// Reads an answer, with the id of its request in lower case.
pub fn parse_answer(message: &str) -> Option<(String, Answer)> {
    let (id, answer) = match message.split_whitespace().collect::<Vec<_>>()[..] {
        [verb, id, number] if verb.eq_ignore_ascii_case("allow") && Card::could_be_id(id) => {
            (id, Answer::Wider(number.parse::<usize>().ok()?.checked_sub(1)?))
        }
        _ => crate::hub::commands::parse_answer(message)?,
    };
    Some((id.to_ascii_lowercase(), answer))
}
