//! The approval state machine, driven by random orders of events.

use proptest::prelude::*;

use super::*;
use crate::policy::Action;

#[derive(Clone, Debug)]
enum Step {
    Open,
    Answer(usize, Answer),
    ChannelFails(usize),
    AskerLeaves(usize),
    AskerCollects(usize),
    SessionEnds,
}

fn step() -> impl Strategy<Value = Step> {
    let answers = vec![Answer::Approve, Answer::Always, Answer::Deny(None), Answer::Desk, Answer::Pick(vec![0])];
    prop_oneof![
        3 => Just(Step::Open),
        6 => (0..6usize, prop::sample::select(answers)).prop_map(|(request, answer)| Step::Answer(request, answer)),
        1 => (0..6usize).prop_map(Step::ChannelFails),
        1 => (0..6usize).prop_map(Step::AskerLeaves),
        3 => (0..6usize).prop_map(Step::AskerCollects),
        1 => Just(Step::SessionEnds),
    ]
}

struct Asked {
    card: Arc<Card>,
    ticket: Option<Ticket>,
    /// The first verdict, by the model's own reckoning.
    verdict: Option<&'static str>,
}

fn hub() -> Arc<Hub> {
    Hub::new(Store::in_memory(), std::env::temp_dir().join("home"), Vec::new()).unwrap()
}

fn session(hub: &Hub) -> Arc<Session> {
    hub.describe_session("one", SessionKind::Plain, &std::env::temp_dir().join("project"), None)
}

fn person() -> Person {
    Person::new("someone", "in a test")
}

async fn play(steps: Vec<Step>) {
    let hub = hub();
    let session = session(&hub);
    let (link, mut events) = hub.attach("test", true);
    let mut asked: Vec<Asked> = Vec::new();
    for step in steps {
        match step {
            Step::Open => {
                let action = Action::Shell { line: "touch a".into(), dir: session.cwd.clone() };
                let call = Call { tool: "shell".into(), summary: "Run: touch a".into(), action };
                let ticket = hub.open(Card::approval(session.clone(), call, Default::default(), None, true)).unwrap();
                asked.push(Asked { card: ticket.card.clone(), ticket: Some(ticket), verdict: None });
            }
            Step::Answer(index, answer) if index < asked.len() => {
                let counts = asked[index].verdict.is_none() && !matches!(answer, Answer::Pick(_));
                let result = hub.answer(&asked[index].card.id, answer, person());
                assert_eq!(result.is_ok(), counts);
                asked[index].verdict = asked[index].verdict.or(result.ok().map(|outcome| outcome.word()));
            }
            Step::ChannelFails(index) if index < asked.len() => {
                link.cannot_show(&asked[index].card, "down");
                asked[index].verdict.get_or_insert("unreachable");
            }
            Step::AskerLeaves(index) if index < asked.len() && asked[index].ticket.is_some() => {
                (asked[index].ticket, asked[index].verdict) = (None, Some("withdrawn"));
            }
            Step::AskerCollects(index) if index < asked.len() && asked[index].verdict.is_some() => {
                if let Some(mut ticket) = asked[index].ticket.take() {
                    let outcome = ticket.verdict().await;
                    assert_eq!(Some(outcome.word()), asked[index].verdict);
                    ticket.close(outcome);
                }
            }
            Step::SessionEnds => {
                hub.end_session(&session.id);
                asked.iter_mut().for_each(|request| _ = request.verdict.get_or_insert("withdrawn"));
            }
            _ => {}
        }
    }
    for request in asked.iter_mut().filter(|request| request.ticket.is_some()) {
        (request.ticket, request.verdict) = (None, Some("withdrawn"));
    }

    let (events, trail) = (events.ready(), hub.store.audit_trail(1000).unwrap());
    assert_eq!((trail.len(), hub.pending().len()), (asked.len(), 0));
    for (request, entry) in asked.iter().zip(trail) {
        let closings = events.iter().filter_map(|event| match event {
            Event::Closed(card, outcome) if card.id == request.card.id => Some(outcome.word()),
            _ => None,
        });
        assert_eq!(closings.collect::<Vec<_>>(), [request.verdict.unwrap()]);
        assert_eq!(entry.outcome.as_deref(), request.verdict);
    }
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn every_request_gets_one_verdict_one_closing_and_one_audit_row(steps in prop::collection::vec(step(), 0..40)) {
        crate::platform::runtime().unwrap().block_on(play(steps));
    }
}

#[tokio::test]
async fn a_reply_picks_by_label_or_number_and_is_otherwise_the_answer() {
    let hub = hub();
    let _channel = hub.attach("test", true);
    let options = ["2", "Redis", "Two words"].map(|label| (label.to_owned(), String::new())).to_vec();
    for (reply, expected) in [
        ("2", Response::Picked(vec![0])),
        ("redis, 3", Response::Picked(vec![1, 2])),
        ("two words", Response::Picked(vec![2])),
        ("4", Response::Typed("4".into())),
        ("redis or so", Response::Typed("redis or so".into())),
    ] {
        let question = Question { options: options.clone(), several: true };
        let ticket = hub.open(Card::question(session(&hub), "ask", "Question".into(), "Which?", question)).unwrap();
        let outcome = hub.answer(&ticket.card.id, Answer::Reply(reply.into()), person()).unwrap();
        assert!(matches!(outcome.ruling, Ruling::Answered(response, _) if response == expected), "{reply}");
    }
}

#[tokio::test]
async fn a_rule_is_announced_when_its_cards_ending_does_not_name_it() {
    let hub = hub();
    let (session, (_link, mut events)) = (session(&hub), hub.attach("test", true));
    let action = Action::Shell { line: "touch a".into(), dir: session.cwd.clone() };
    let call = Call { tool: "shell".into(), summary: "Run: touch a".into(), action };
    let ticket = hub.open(Card::approval(session, call, Default::default(), None, true)).unwrap();
    hub.answer(&ticket.card.id, Answer::Always, person()).unwrap();
    ticket.close(Ruling::Denied(None).into());
    let Some(Event::Announcement(blocks)) = events.ready().pop() else { panic!("nothing was announced") };
    assert!(crate::text::plain(&blocks).contains("touch a"));
}
