//! Puts messages through the plans of their forms, which it keeps from one batch to the next.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use dayend_project::{Lookup, Outlet, RouteRecords};
use dayend_record::{Arena, Batch, Fate, Fault, Field, Problem, Result, Row, Schema, Type, Value, names, value_at};
use indexmap::IndexMap;

use super::bind::{Bound, pad_groups};
use super::decode::{Decoder, Form, Syntax};
use super::recipe::{Purpose, Recipe};
use super::tables::Tables;
use super::{CrossReferences, Message, Parcel, Prepared, envelope};
use crate::judge::{UserProgram, in_one, judge};
use crate::lookup::{LookupTable, Lookups, SharedDatabase};
use crate::plan::{Carry, Picks, Shape};
use crate::typing::{Look, Mentions, OpenField, expressions};
use crate::{Context, files_matching};

/// Few enough to stay in the processor's cache from decoding to encoding.
const MESSAGES_AT_ONCE: usize = 256;
/// Past this many, the plans are dropped, and those in use are made again.
const MOST_PLANS: usize = 2048;

pub(super) struct Engine<'c> {
    context: &'c Context<'c>,
    pub recipe: Recipe,
    pub decoder: Decoder,
    mentions: Mentions,
    headers_named: Vec<String>,
    /// Those of the envelope and the cross-references, and once `opened` the step's own.
    pub lookups: Vec<LookupTable>,
    opened: Option<Opened>,
    /// For each of the decoder's forms.
    variants: Vec<Variants>,
    plans: Vec<Result<Bound, Problem>>,
    /// A program is bound to its fields, so it starts again when the plan changes.
    program: Option<(usize, UserProgram<'c>)>,
    arena: Arena,
    /// Tells this route's files from those of others.
    pub stream: String,
    /// A message has not fitted a table, which may have been altered to take it.
    pub doubts_tables: bool,
}

struct Opened {
    /// For each lookup.
    databases: Vec<Option<SharedDatabase>>,
    files: Vec<FileStamp>,
    reads_content: bool,
}

type FileStamp = (PathBuf, Option<(u64, SystemTime)>);

/// The plans of one form, by how its open fields look and which of its lists are empty.
struct Variants {
    open: Vec<OpenField>,
    lists: Vec<Option<Vec<usize>>>,
    plans: foldhash::HashMap<(Vec<Look>, Vec<bool>), usize>,
}

/// The rows of one plan, each with the index of its message.
struct Share<'a> {
    batch: Batch<'a>,
    owners: Vec<usize>,
}

fn shape<'s>(form: &'s Form, decoder: &'s Decoder, lookups: &'s [LookupTable], context: &'s Context) -> Shape<'s> {
    Shape {
        schema: &form.schema,
        record_types: decoder.record_types(form.syntax),
        lookups,
        variables: &context.variables,
        zone: context.zone(),
        files: &context.definition.files,
    }
}

/// Reads a field as it stands, and so asks for no type.
fn is_bare_name(text: &str) -> bool {
    text.trim().chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
}

impl<'c> Engine<'c> {
    /// Opens no connection.
    pub fn new(records: &RouteRecords, purpose: Purpose, context: &'c Context<'c>) -> Result<Engine<'c>> {
        let RouteRecords { step, xref, to, .. } = records;
        let mut typed = expressions(step);
        typed.extend(xref.values().filter_map(|it| it.when.as_deref()));
        let mut as_text: Vec<&str> = xref.values().map(|it| it.key.as_str()).collect();
        for Outlet { write, values, templates } in to {
            typed.extend(write.map.values().chain(&write.when).map(String::as_str));
            as_text.extend(values.iter().map(String::as_str));
            let placed = templates.iter().chain(&write.file).flat_map(|text| text.split("${").skip(1));
            as_text.extend(placed.filter_map(|rest| rest.split('}').next()));
        }
        let statements = to.iter().flat_map(|outlet| &outlet.write.sql).map(String::as_str);
        let has_envelope = typed.iter().chain(&as_text).copied().chain(statements).any(envelope::is_named_in);
        let headers_named = typed.iter().chain(&as_text).flat_map(|text| envelope::headers_named_in(text)).collect();
        // The fields that a probe does not name are left as text, so that more messages share a plan.
        let needed =
            (purpose == Purpose::Probe).then(|| Vec::from_iter(Mentions::of(&[&typed[..], &as_text].concat()).words));
        typed.extend(as_text.into_iter().filter(|text| !is_bare_name(text)));

        let mut lookups = Vec::from_iter(has_envelope.then(|| LookupTable::given("message", envelope::schema())));
        let answers: Schema = xref.keys().map(|name| Field::new(name, Type::Text)).collect();
        lookups.extend((!xref.is_empty()).then(|| LookupTable::given("xref", answers)));
        if let Some(LookupTable { name, .. }) = lookups.iter().find(|it| step.lookup.contains_key(&it.name)) {
            return Err(Fault::definition(format!("`{name}` has a meaning of its own here")).under(&["lookup", name]));
        }
        let mut step = step.clone();
        step.lookup = lookups.iter().map(|it| (it.name.clone(), Lookup::default())).chain(step.lookup).collect();
        step.write = to.iter().map(|outlet| outlet.write.clone()).collect();

        let lists: Vec<&str> = to.iter().filter_map(|outlet| outlet.write.explode.as_deref()).collect();
        let decoder = Decoder::new(step.read.as_ref(), &lists, purpose != Purpose::Probe, &context.definition.files);
        let mut decoder = decoder.map_err(|fault| fault.under(&["read"]))?;
        (decoder.hints.zone, decoder.hints.needed) = (context.zone().map(str::to_owned), needed);
        Ok(Engine {
            context,
            mentions: Mentions::of(&typed),
            headers_named,
            recipe: Recipe { step, outlets: to.clone(), xrefs: xref.clone(), has_envelope, purpose },
            decoder,
            lookups,
            opened: None,
            variants: Vec::new(),
            plans: Vec::new(),
            program: None,
            arena: Arena::new(),
            stream: String::new(),
            doubts_tables: false,
        })
    }

    /// What the declared fields show to be wrong. A message may have others too, unless a copybook describes it.
    pub fn faults_by_declaration(&self) -> Vec<Fault> {
        let Recipe { step, .. } = &self.recipe;
        let Some(form) = self.decoder.declared_form().filter(|_| step.lookup.len() == self.lookups.len()) else {
            return Vec::new();
        };
        let is_exact = step.read.as_ref().is_some_and(|read| read.copybook.is_some());
        let is_sure = |fault: &Fault| {
            is_exact || fault.unknown_name().is_none() && fault.keys.last().is_none_or(|key| key != "explode")
        };
        let planned = self.recipe.plan(step, shape(&form, &self.decoder, &self.lookups, self.context), &[]);
        planned.err().into_iter().flatten().filter(is_sure).collect()
    }

    pub fn forget_plans(&mut self) {
        self.decoder.forget_forms();
        self.variants.clear();
        self.plans.clear();
        self.program = None;
    }

    /// After a fault, nothing that was opened is trusted.
    pub fn close(&mut self) {
        self.opened = None;
        self.forget_plans();
    }

    /// Opens the lookups, or does so again if one's file has changed. Says whether it did.
    pub fn open(&mut self) -> Result<bool> {
        let (context, Recipe { step, xrefs, has_envelope, purpose, .. }) = (self.context, &self.recipe);
        let mut files = Vec::new();
        for name in step.lookup.values().filter_map(|lookup| lookup.file.as_ref()) {
            let stamp = |path: &PathBuf| path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
            files.extend(files_matching(&context.path(name)?)?.into_iter().map(|path| (path.clone(), stamp(&path))));
        }
        if self.opened.as_ref().is_some_and(|opened| opened.files == files) {
            return Ok(false);
        }
        self.opened = None;
        let given = usize::from(*has_envelope) + usize::from(!xrefs.is_empty());
        let own = dayend_project::Step {
            lookup: step.lookup[given..].iter().map(|(k, v)| (k.clone(), v.clone())).collect(),
            ..Default::default()
        };
        self.lookups.truncate(given);
        self.lookups.extend(LookupTable::open_all(&own, context)?);
        let connect = |db: &String| context.open_database(db).map(|database| Arc::new(Mutex::new(database)));
        let databases =
            step.lookup.values().map(|it| it.db.as_ref().map(connect).transpose()).collect::<Result<_>>()?;
        let is_named =
            self.recipe.plan(step, shape(&Form::unread(), &self.decoder, &self.lookups, context), &[]).is_err();
        let is_declared = self.decoder.has_format() && *purpose != Purpose::Probe;
        let reads_content = is_named || is_declared || step.program.is_some() || self.recipe.writes_fields();
        self.opened = Some(Opened { databases, files, reads_content });
        self.forget_plans();
        Ok(true)
    }

    /// It must be [open](Self::open), and so must the tables.
    pub fn run(
        &mut self,
        messages: &[Message],
        tables: &mut [Tables],
        xrefs: &mut dyn CrossReferences,
    ) -> Result<Vec<Prepared>> {
        let (mut arena, mut fates) = (std::mem::take(&mut self.arena), Vec::with_capacity(messages.len()));
        for messages in messages.chunks(MESSAGES_AT_ONCE) {
            if self.plans.len().max(self.decoder.forms.len()) > MOST_PLANS {
                self.forget_plans();
            }
            arena.reset();
            let first = fates.len();
            fates.extend(messages.iter().map(|_| Prepared::Filtered));
            let fates = &mut fates[first..];
            for (plan, mut share) in self.sort_by_plan(messages, &arena, tables, fates)? {
                self.apply_rules(plan, &mut share, xrefs, fates)?;
                self.pack(plan, share, messages, fates);
            }
        }
        self.arena = arena;
        Ok(fates)
    }

    /// For an engine with no lookups and no tables, where every fault is the message's.
    pub fn run_alone(&mut self, message: &Message) -> Result<Vec<Parcel>, Problem> {
        struct NoneAtAll;
        impl CrossReferences for NoneAtAll {
            fn find(&mut self, _: &str, _: &[&str]) -> Result<Vec<Option<String>>> {
                Ok(Vec::new())
            }
        }
        let fates = self.open().and_then(|_| self.run(&[*message], &mut [], &mut NoneAtAll));
        match fates.map_err(super::decode::problem_of)?.pop() {
            Some(Prepared::Ready(parcels)) => Ok(parcels),
            Some(Prepared::Rejected(problem)) => Err(problem),
            _ => Ok(Vec::new()),
        }
    }

    fn sort_by_plan<'a>(
        &mut self,
        messages: &[Message<'a>],
        arena: &'a Arena,
        tables: &mut [Tables],
        fates: &mut [Prepared],
    ) -> Result<IndexMap<usize, Share<'a>, foldhash::fast::RandomState>> {
        let (mut shares, mut rows) = (IndexMap::<usize, Share, _>::default(), Vec::new());
        let is_read = self.opened.as_ref().is_none_or(|opened| opened.reads_content);
        for (index, message) in messages.iter().enumerate() {
            rows.clear();
            let decoded = self.decoder.decode(message, is_read, arena, &mut rows);
            let form = match decoded.and_then(|form| self.refuse_undecoded(&mut rows).map(|()| form)) {
                Ok(form) => form,
                Err(problem) => {
                    // A column's type is the type that its field is read as.
                    self.doubts_tables |= problem.field.is_some();
                    fates[index] = Prepared::Rejected(problem);
                    continue;
                }
            };
            let plan = self.plan_for(form, &rows, tables)?;
            let bound = match &self.plans[plan] {
                Ok(bound) => bound,
                Err(problem) => {
                    fates[index] = Prepared::Rejected(problem.clone());
                    continue;
                }
            };
            let new_batch = || Batch::new(arena, bound.plan.width(), messages.len());
            let share = shares.entry(plan).or_insert_with(|| Share { batch: new_batch(), owners: Vec::new() });
            let first = share.owners.len();
            for decoded in &mut rows {
                bound.retyping.apply(decoded.values, arena);
                let row = share.batch.push(decoded.origin, &[]);
                row.record_type = decoded.record_type;
                row.values[..decoded.values.len()].copy_from_slice(decoded.values);
                if self.recipe.purpose == Purpose::Probe {
                    pad_groups(row.values, &bound.schema, arena);
                }
                if self.recipe.has_envelope {
                    row.values[bound.schema.len()] = envelope::value(message, &self.headers_named, arena);
                }
                share.owners.push(index);
            }
            if let record_types @ [_, ..] = self.decoder.record_types(self.decoder.forms[form].syntax) {
                // A detail sees the header of its own message only.
                let mut own = new_batch();
                own.rows = share.batch.rows.split_off(first);
                Carry::new(&bound.plan, record_types, "", &[]).apply(&mut own, &mut |_, _| {});
                share.batch.rows.append(&mut own.rows);
            }
        }
        Ok(shares)
    }

    /// A probe minds only the fields that it names, so that a bad message still has its key.
    fn refuse_undecoded(&self, rows: &mut [Row]) -> Result<(), Problem> {
        let is_one_of_many = rows.len() > 1;
        for row in rows {
            let Fate::Rejected(mut problems) = std::mem::replace(&mut row.fate, Fate::Live) else { continue };
            if let Some(needed) = &self.decoder.hints.needed {
                problems.retain(|problem| problem.field.as_ref().is_none_or(|it| needed.contains(&names::fold(it))));
            }
            if !problems.is_empty() {
                return Err(in_record(row, is_one_of_many, in_one(problems)));
            }
        }
        Ok(())
    }

    fn plan_for(&mut self, form: usize, rows: &[Row], tables: &mut [Tables]) -> Result<usize> {
        let (context, recipe, decoder, lookups) = (self.context, &self.recipe, &self.decoder, &self.lookups);
        for form in &decoder.forms[self.variants.len()..] {
            let mut open = self.mentions.open_fields(&form.schema, &|name| decoder.is_given(form.syntax, name));
            let mut lists = recipe.lists(shape(form, decoder, lookups, context));
            if form.syntax == Syntax::Records {
                // The format has inferred its types from all of the message's records.
                open.retain(|field| form.schema.field_at(&field.path).ty == Type::Integer);
                lists.clear();
            }
            self.variants.push(Variants { open, lists, plans: Default::default() });
        }
        let (Variants { open, lists, plans }, form) = (&mut self.variants[form], &decoder.forms[form]);
        let look = |field: &OpenField| match form.syntax {
            Syntax::Records => Look::Number,
            syntax => field.look(rows[0].values, decoder.is_all_text(syntax)),
        };
        let is_empty = |path: &Option<Vec<usize>>| {
            path.as_ref().is_some_and(|path| matches!(value_at(rows[0].values, path), Value::Null | Value::List([])))
        };
        let variant: (Vec<Look>, Vec<bool>) = (open.iter().map(look).collect(), lists.iter().map(is_empty).collect());
        if let Some(&plan) = plans.get(&variant) {
            return Ok(plan);
        }
        let shape = shape(form, decoder, lookups, context);
        self.plans.push(recipe.bind(form, (open, &variant.0), &variant.1, shape, tables)?);
        plans.insert(variant, self.plans.len() - 1);
        Ok(self.plans.len() - 1)
    }

    fn apply_rules(
        &mut self,
        plan: usize,
        Share { batch, owners }: &mut Share,
        xrefs: &mut dyn CrossReferences,
        fates: &mut [Prepared],
    ) -> Result<()> {
        let (Ok(bound), Some(opened)) = (&self.plans[plan], &self.opened) else { return Ok(()) };
        let field = bound.schema.len() + usize::from(self.recipe.has_envelope);
        envelope::look_up(&bound.xrefs, field, batch, xrefs, &mut |row, map, key| {
            fates[owners[row]] = Prepared::Missed { map: map.to_owned(), key: key.to_owned() };
        })?;
        if bound.plan.program.is_some() && self.program.as_ref().is_none_or(|(running_for, _)| *running_for != plan) {
            self.program.take().map_or(Ok(()), |(_, program)| program.finish())?;
            self.program = UserProgram::start(&self.recipe.step, &bound.plan, self.context)?.map(|it| (plan, it));
        }
        // Made anew each time, so that nothing is remembered from before this delivery.
        let tables = if opened.databases.iter().any(Option::is_some) || !opened.files.is_empty() {
            &self.lookups[..]
        } else {
            &[]
        };
        let reads_all = self.recipe.outlets.iter().any(|it| !it.values.is_empty() || !it.templates.is_empty());
        let needed = bound.plan.fields_needed().filter(|_| !reads_all);
        let database = |index: usize| opened.databases[index].clone();
        let mut lookups = Lookups::over(tables, bound.schema.len(), needed, self.context, &database);
        judge(batch, &bound.plan, &mut lookups, self.program.as_mut().map(|(_, program)| program))
    }

    fn pack(&mut self, plan: usize, Share { mut batch, owners }: Share, messages: &[Message], fates: &mut [Prepared]) {
        let Ok(Bound { plan, outlets, .. }) = &mut self.plans[plan] else { return };
        let (arena, mut picked) = (batch.arena, Vec::new());
        let place = (self.context.definition.folder.as_path(), self.stream.as_str());
        for (index, (row, &owner)) in batch.rows.iter_mut().zip(&owners).enumerate() {
            let packed = match (std::mem::replace(&mut row.fate, Fate::Live), &mut fates[owner]) {
                (Fate::Filtered, _) | (_, Prepared::Rejected(_) | Prepared::Missed { .. }) => continue,
                (Fate::Rejected(problems), _) => Err(in_one(problems)),
                (Fate::Live, fate) => {
                    let mut parcels =
                        if let Prepared::Ready(parcels) = fate { std::mem::take(parcels) } else { vec![] };
                    let packed = outlets.iter_mut().zip(&plan.outputs).try_for_each(|(outlet, output)| {
                        let packed = match outlet {
                            Ok(it) => {
                                it.pack(output, (row, &messages[owner]), place, (arena, &mut picked), &mut parcels)
                            }
                            Err(problem) => output
                                .rows_of(row, &Picks::default(), arena, &mut picked, &mut |_| Err(problem.clone())),
                        };
                        self.doubts_tables |= packed.is_err() && outlet.as_ref().map_or(true, |it| it.is_row());
                        packed
                    });
                    packed.map(|()| parcels)
                }
            };
            let is_one_of_many = row.origin.record > 1 || owners.get(index + 1) == Some(&owner);
            fates[owner] = match packed {
                Ok(parcels) if parcels.is_empty() => Prepared::Unrouted,
                Ok(parcels) => Prepared::Ready(parcels),
                Err(problem) => Prepared::Rejected(in_record(row, is_one_of_many, problem)),
            };
        }
    }
}

fn in_record(row: &Row, is_one_of_many: bool, problem: Problem) -> Problem {
    match is_one_of_many {
        true => Problem { reason: format!("{} (record {})", problem.reason, row.origin.record), ..problem },
        false => problem,
    }
}
