//! The audit trail. Each entry's hash covers the one before, so none can be changed or taken out unnoticed.

use dayend_port::{Param, params};
use dayend_record::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::journal::storable;
use crate::model::take_instant;
use crate::session::{Session, given, to_json};
use crate::watch::like_literal;

const PAGE: u64 = 5000;
/// The hash of the last entry that retention has removed.
pub(crate) const BASE: &str = "audit_base";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub run: Option<i64>,
    pub job: Option<String>,
    pub detail: String,
    pub hash: String,
}

#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub run: Option<i64>,
    pub job: Option<String>,
    pub actor: Option<String>,
    pub action: Option<String>,
    /// Found anywhere in the detail, in any case.
    pub text: Option<String>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// With this, the entries after that one, oldest first. Without it, the newest first.
    pub after: Option<i64>,
    pub before: Option<i64>,
    pub limit: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditProof {
    pub entries: u64,
    /// The last entry's hash. Kept somewhere else, it later shows that nothing before it was written anew.
    pub head: String,
    /// What is wrong, if anything.
    pub fault: Option<String>,
}

impl AuditEntry {
    fn hash_after(&self, previous: &str) -> String {
        let AuditEntry { at, actor, action, run, job, detail, .. } = self;
        blake3::hash(to_json(&(previous, at.as_millisecond(), actor, action, run, job, detail)).as_bytes()).to_string()
    }
}

impl Store {
    pub fn audit_entries(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        self.read(|session| session.audit_entries(filter))
    }

    /// Oldest first.
    pub fn audit_trail(&self, run: i64) -> Result<Vec<AuditEntry>> {
        self.read(|session| session.audit_where("run_id = ? order by id", params![run]))
    }

    /// For an act that changes nothing else in the store.
    pub fn audit(&self, actor: &str, action: &str, detail: &str) -> Result<()> {
        self.change(|session| session.audit(actor, action, None, detail))
    }

    /// `anchor` is a head from an earlier proof, which must still be in the chain.
    pub fn verify_audit(&self, anchor: Option<&str>) -> Result<AuditProof> {
        let (base, head) = self.change(|session| Ok((session.mark(BASE)?, session.head().audit_hash.clone())))?;
        let mut proof = AuditProof { entries: 0, head: base.unwrap_or_default(), fault: None };
        let mut sought: Vec<&str> = anchor.into_iter().chain([head.as_str()]).collect();
        let mut filter = AuditFilter { after: Some(0), limit: PAGE, ..AuditFilter::default() };
        sought.retain(|hash| *hash != proof.head);
        while let page @ [_, ..] = &self.audit_entries(&filter)?[..] {
            for entry in page {
                if entry.hash != entry.hash_after(&proof.head) {
                    let fault = format!("entry {} was changed, or one just before it was removed", entry.id);
                    return Ok(AuditProof { fault: Some(fault), ..proof });
                }
                sought.retain(|hash| *hash != entry.hash);
                (proof.entries, proof.head, filter.after) = (proof.entries + 1, entry.hash.clone(), Some(entry.id));
            }
        }
        proof.fault = sought.last().map(|hash| match *hash == head {
            true => "the last entries were removed".to_owned(),
            false => format!("{hash} is not in the chain: the trail was written anew, or that entry is past retention"),
        });
        Ok(proof)
    }
}

impl Session<'_> {
    pub fn audit(&mut self, actor: &str, action: &str, run: Option<i64>, detail: &str) -> Result<()> {
        let job = run.map(|run| self.query_one("select job from dayend_runs where id = ?", params![run])?.take());
        self.append_audit(actor, action, run, job.transpose()?, detail)
    }

    pub fn audit_job(&mut self, actor: &str, action: &str, job: &str, detail: &str) -> Result<()> {
        self.append_audit(actor, action, None, Some(job.to_owned()), detail)
    }

    fn append_audit(
        &mut self,
        actor: &str,
        action: &str,
        run: Option<i64>,
        job: Option<String>,
        detail: &str,
    ) -> Result<()> {
        let (actor, action, detail, hash) = (storable(actor), action.to_owned(), storable(detail), String::new());
        let entry = AuditEntry { id: 0, at: self.now(), actor, action, run, job, detail, hash };
        let hash = entry.hash_after(&self.head().audit_hash);
        let AuditEntry { at, actor, action, job, detail, .. } = &entry;
        self.execute(
            "insert into dayend_audit (at, actor, action, run_id, job, detail, hash) values (?, ?, ?, ?, ?, ?, ?)",
            params![at.as_millisecond(), actor, action, run, job.as_deref(), detail, &hash],
        )?;
        self.make_news();
        self.head().audit_hash = hash;
        Ok(())
    }

    fn audit_entries(&mut self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        let text = filter.text.as_deref().map(|text| format!("%{}%", like_literal(text)));
        let (tests, mut values) = given(&[
            ("run_id = ?", filter.run.into()),
            ("job = ?", filter.job.as_deref().into()),
            ("actor = ?", filter.actor.as_deref().into()),
            ("action = ?", filter.action.as_deref().into()),
            ("lower(detail) like lower(?) escape '!'", text.as_deref().into()),
            ("at >= ?", filter.from.map(Timestamp::as_millisecond).into()),
            ("at < ?", filter.until.map(Timestamp::as_millisecond).into()),
            ("id > ?", filter.after.into()),
            ("id < ?", filter.before.into()),
        ]);
        values.push(filter.limit.into());
        let order = if filter.after.is_some() { "asc" } else { "desc" };
        self.audit_where(&format!("true{tests} order by id {order} limit ?"), &values)
    }

    pub(crate) fn audit_where(&mut self, condition: &str, values: &[Param]) -> Result<Vec<AuditEntry>> {
        let select =
            format!("select id, at, actor, action, run_id, job, detail, hash from dayend_audit where {condition}");
        self.query_as(&select, values, |row| {
            Ok(AuditEntry {
                id: row.take()?,
                at: take_instant(row)?,
                actor: row.take()?,
                action: row.take()?,
                run: row.take()?,
                job: row.take()?,
                detail: row.take()?,
                hash: row.take()?,
            })
        })
    }

    /// The first version of the store had no hashes.
    pub(crate) fn chain_unchained_audit(&mut self) -> Result<()> {
        self.execute("update dayend_audit set job = (select job from dayend_runs where dayend_runs.id = run_id)", &[])?;
        let (mut hash, mut after) = (String::new(), 0i64);
        while let page @ [_, ..] = &self.audit_where("id > ? order by id limit ?", params![after, PAGE])?[..] {
            for entry in page {
                (hash, after) = (entry.hash_after(&hash), entry.id);
                self.execute("update dayend_audit set hash = ? where id = ?", params![&hash, entry.id])?;
            }
        }
        self.execute("update dayend_store set audit_hash = ?", params![&hash]).map(drop)
    }
}
