//! Topics and routes, behind a real server.

mod api;
mod batch;
#[cfg(feature = "amqp")]
mod chaos;
#[cfg(feature = "jms")]
mod employers;
mod federation;
mod node;
mod nodes;
mod repair;
#[cfg(feature = "amqp")]
mod repeats;

use serde_json::Value;

use crate::support::{Site, wait_until};

/// `n` numbers the rows in the order that they were written.
fn payments_table(is_postgres: bool) -> String {
    let n = if is_postgres { "bigint generated always as identity" } else { "integer primary key" };
    format!("create table payments (n {n}, account text, seq integer, amount integer check (amount < 1000))")
}

const TO_PAYMENTS: &str = "
read: {json: {fields: {account: text, seq: integer, amount: integer}}}
key: account
check: {positive: amount > 0}
to: {db: db, table: payments}";

fn payment(account: &str, seq: usize, amount: &str) -> String {
    format!(r#"{{"account":"{account}","seq":{seq},"amount":{amount}}}"#)
}

impl Site {
    fn route(&self, name: &str, text: &str) -> &Site {
        self.write(&format!("routes/{name}.yaml"), text)
    }

    #[track_caller]
    fn messages(&self, options: &str) -> Vec<Value> {
        self.dayend(&format!("messages list --json {options}"), 0).json_lines()
    }

    #[track_caller]
    fn await_messages(&self, options: &str, count: usize) -> Vec<Value> {
        wait_until(&format!("there are {count} messages with {options}"), || self.messages(options).len() >= count);
        self.messages(options)
    }

    /// Null until there is one of that name.
    fn route_state(&self, name: &str) -> Value {
        self.dayend("routes --json", 0).json_lines().into_iter().find(|it| it["name"] == name).unwrap_or_default()
    }
}
