//! The API's description, made from the routes and the types that they take and give.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::call::takes_body;
use crate::refusal::Problem;
use crate::route::{JSON, Route};

pub fn describe(routes: &[Route]) -> Value {
    let mut types =
        SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into()).into_generator();
    let mut paths = json!({});
    for route in routes.iter().filter(|route| !route.is_page) {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(route, &mut types);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Dayend", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": types.take_definitions(true),
        },
    })
}

fn operation(route: &Route, types: &mut SchemaGenerator) -> Value {
    let request = (route.request)(types).to_value();
    let mut fields: Map<String, Value> = request["properties"].as_object().cloned().unwrap_or_default();
    let mut required: Vec<Value> = request["required"].as_array().cloned().unwrap_or_default();
    let is_in_path = |name: &str| route.path.contains(&format!("{{{name}}}"));
    let parameter = |(name, schema): (&String, &Value)| {
        let place = if is_in_path(name) { "path" } else { "query" };
        json!({"name": name, "in": place, "required": required.contains(&json!(name)), "schema": schema})
    };
    let parameters: Vec<Value> =
        fields.iter().filter(|(name, _)| is_in_path(name) || !takes_body(&route.method)).map(parameter).collect();
    let reply = route.reply.map_or(json!({}), |reply| reply(types).to_value());
    let content_type = route.content_type.split(';').next().unwrap_or_default();
    let mut operation = json!({
        "operationId": route.name,
        "summary": request["description"],
        "parameters": parameters,
        "security": Vec::from_iter(route.role.map(|_| json!({"token": []}))),
        "x-role": route.role,
        "responses": {
            "200": {"description": "Done", "content": {content_type: {"schema": reply}}},
            "default": {"description": "Refused or failed", "content": {JSON: {"schema": types.subschema_for::<Problem>()}}},
        },
    });
    if takes_body(&route.method) {
        fields.retain(|name, _| !is_in_path(name));
        required.retain(|name| !is_in_path(name.as_str().unwrap_or_default()));
        let schema = match route.body_field {
            Some(field) => fields[field].clone(),
            None => {
                json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
            }
        };
        operation["requestBody"] = json!({"required": !required.is_empty(), "content": {JSON: {"schema": schema}}});
    }
    operation
}
