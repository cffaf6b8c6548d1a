//! The warning before a token expires.

use dayend_scheduler::ExpiringTokens;
use dayend_store::{Access, Role, Token, TokenKind};

use crate::world::{World, at};

#[test]
fn a_token_in_use_is_warned_of_once() {
    let day = |date: &str| at(&format!("{date}T12:00:00Z"));
    let world = World::new("2027-01-01T12:00:00Z", "");
    for (name, made, used, expires) in [
        ("billing", "2027-01-01", Some("2027-10-01"), Some("2027-12-31")),
        ("forgotten", "2027-01-01", Some("2027-02-01"), Some("2027-12-31")),
        ("unused", "2027-01-01", None, Some("2027-12-31")),
        ("brief", "2027-11-29", Some("2027-11-29"), Some("2027-12-06")),
        ("lasting", "2027-01-01", Some("2027-11-29"), None),
    ] {
        let token = Token {
            name: name.to_owned(),
            kind: TokenKind::Named,
            access: Access { jobs: vec!["bill-*".to_owned()], ..Access::unlimited(Role::Operator) },
            created_by: "ann".to_owned(),
            created_at: day(made),
            expires_at: expires.map(day),
            used_at: None,
        };
        world.store.add_token(name, &token, None).unwrap();
        if let Some(used) = used {
            world.set_time(day(used));
            world.store.note_token_use(name).unwrap();
        }
    }
    for (date, count) in [("2027-11-30", 0), ("2027-12-01", 1), ("2027-12-02", 1), ("2028-01-01", 1)] {
        world.set_time(day(date));
        world.settle(&mut ExpiringTokens);
        assert_eq!(world.alerts().len(), count, "on {date}");
    }
    let alert = world.store.alerts(None, 1).unwrap().remove(0);
    assert_eq!(
        (&*alert.summary, alert.repeats),
        ("the token billing is in use, and expires on 2027-12-31 at 12:00 UTC", 0)
    );
    assert!(alert.detail.contains("--role operator --jobs 'bill-*'"), "{}", alert.detail);
}
