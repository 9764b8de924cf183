//! What each column of a text table is for.

use std::collections::{HashMap, HashSet};

use super::scan::Scan;
use super::sheet::Sheet;
use crate::error::Fault;
use crate::table::column_name;
use crate::text::quoted;
use crate::{LabelColumn, ReadOptions, Schema};

const LABEL_NAMES: [&str; 3] = ["label", "class", "target"];
/// Names that mark a column of row numbers, but only if it is the first column.
const FIRST_ROW_NAMES: [&str; 4] = ["", "rowid", "row", "rownames"];
/// Names that mark a column of row numbers in any position.
const ROW_NAMES: [&str; 5] = ["id", "index", "level_0", "unnamed: 0", "unnamed: 0.1"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A feature or an ID, as its cells turn out.
    Undecided,
    Numeric,
    Categorical,
    /// Numbers or words, for a model that takes them as categories.
    ModelCategorical,
    /// Words that spell dates or times.
    Dates,
    Label,
    Weight,
    Id,
    Ignored,
    /// A column that the model does not have. It is an ID if it looks like one, and is ignored otherwise.
    Extra,
}

pub(in crate::read) fn is_usual_label(name: &str) -> bool {
    LABEL_NAMES.iter().any(|usual| name.eq_ignore_ascii_case(usual))
}

/// The column of this name, or of this number from 1.
fn find(sheet: &Sheet, wanted: &str) -> Result<usize, Fault> {
    let names = sheet.names.as_deref().unwrap_or_default();
    let named = names
        .iter()
        .position(|name| name == wanted)
        .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(wanted)));
    let numbered = match wanted {
        "first" => Some(0),
        "last" => Some(sheet.width - 1),
        _ => wanted.parse::<usize>().ok().filter(|number| (1..=sheet.width).contains(number)).map(|number| number - 1),
    };
    let shown: Vec<_> =
        names.iter().take(12).map(|name| quoted(name)).chain((names.len() > 12).then(|| "…".into())).collect();
    let choices =
        if shown.is_empty() { "the file has no header".into() } else { format!("the file has {}", shown.join(", ")) };
    Ok(named.or(numbered).ok_or_else(|| {
        format!("there is no column {}: {choices}, and numbers count from 1 to {}", quoted(wanted), sheet.width)
    })?)
}

/// Gives each column its role, and says in `notes` what was guessed. Also says whether the label was declared numeric.
pub(super) fn assign(
    sheet: &Sheet,
    scan: &Scan,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<(Vec<Role>, Option<bool>), Fault> {
    let mut roles = match options.schema {
        Some(schema) => of_model(sheet, scan, schema),
        None => vec![Role::Undecided; sheet.width],
    };
    for (names, role) in
        [(&options.categorical, Role::Categorical), (&options.numeric, Role::Numeric), (&options.ignore, Role::Ignored)]
    {
        for name in names {
            let column = find(sheet, name)?;
            let agrees = matches!(
                (roles[column], role),
                (Role::Undecided, _)
                    | (_, Role::Ignored)
                    | (Role::ModelCategorical, Role::Categorical)
                    | (Role::Numeric, Role::Numeric)
            );
            if options.schema.is_some() && !agrees {
                let kind = if role == Role::Numeric { "numeric" } else { "categorical" };
                return Err(format!(
                    "the model settles what the columns are, and has no {kind} column {}",
                    quoted(name)
                )
                .into());
            }
            roles[column] = role;
        }
    }
    if let Some(wanted) = &options.weights {
        let column = find(sheet, wanted)?;
        if matches!(roles[column], Role::Numeric | Role::ModelCategorical) {
            return Err(format!("{} is a feature, so it cannot hold the weights of the rows", quoted(wanted)).into());
        }
        roles[column] = Role::Weight;
    }
    let name = |column| column_name(sheet.names.as_deref(), column);
    let declared = roles.clone();
    match (&options.label, usual_label(sheet, scan, &roles)) {
        (LabelColumn::Named(wanted), _) if declared[find(sheet, wanted)?] == Role::Weight => {
            return Err(format!("{} cannot hold both the labels and the weights", quoted(wanted)).into());
        }
        (LabelColumn::Named(wanted), _) => {
            roles.iter_mut().filter(|role| **role == Role::Label).for_each(|role| *role = Role::Ignored);
            roles[find(sheet, wanted)?] = Role::Label;
        }
        (LabelColumn::Usual, Some(column)) => {
            roles[column] = Role::Label;
            notes.extend(
                options
                    .schema
                    .is_none()
                    .then(|| format!("{} is taken as the label (--label or --no-labels changes that)", name(column))),
            );
        }
        (LabelColumn::Absent, Some(column)) => {
            roles[column] = Role::Ignored;
            notes.push(format!("{} looks like a label, and is left out (--categorical keeps it)", name(column)));
        }
        (_, None) => {}
    }
    for (role, attribute) in roles.iter_mut().zip(sheet.attributes.iter().flatten()) {
        if *role == Role::Undecided && attribute.categories().is_some() {
            *role = Role::Categorical;
        }
    }
    let rows = scan.numbers.rows();
    for column in (0..sheet.width).filter(|&column| scan.profiles[column].missing == rows) {
        if roles[column] == Role::Undecided {
            let named = sheet.names.as_ref().is_some_and(|names| !names[column].is_empty());
            notes.extend(
                (named || column + 1 < sheet.width).then(|| format!("{} is empty, and is left out", name(column))),
            );
            roles[column] = Role::Ignored;
        }
    }
    let label = roles.iter().position(|&role| role == Role::Label);
    let has_categories = |column| sheet.attribute(column).is_some_and(|attribute| attribute.categories().is_some());
    let is_numeric = label.and_then(|column| match declared[column] {
        Role::Numeric => Some(true),
        role => (role == Role::Categorical || has_categories(column)).then_some(false),
    });
    Ok((roles, is_numeric))
}

/// The roles that the columns had in training.
fn of_model(sheet: &Sheet, scan: &Scan, schema: &Schema) -> Vec<Role> {
    let origin = &schema.origin;
    let role_of =
        |column: usize| if schema.columns[column].takes_words() { Role::ModelCategorical } else { Role::Numeric };
    if let (Some(names), Some(known)) = (&sheet.names, &schema.names) {
        let mut roles: HashMap<&String, Role> =
            known.iter().enumerate().map(|(column, name)| (name, role_of(column))).collect();
        roles.extend(origin.label.iter().flat_map(|place| &place.name).map(|name| (name, Role::Label)));
        return names.iter().map(|name| roles.get(name).copied().unwrap_or(Role::Extra)).collect();
    }
    let trailing = usize::from(
        sheet.width > schema.columns.len() && scan.profiles[sheet.width - 1].missing == scan.numbers.rows(),
    );
    let spare = sheet.width.checked_sub(schema.columns.len());
    let skipped = origin.skipped.iter().map(|place| place.position);
    let label = origin.label.as_ref().map(|place| place.position);
    // The file may have all of the training file's other columns, only its label, or all but its label.
    let mut layouts: [Vec<(usize, Role)>; 3] = [
        skipped.clone().map(|place| (place, Role::Extra)).chain(label.map(|place| (place, Role::Label))).collect(),
        Vec::from_iter(
            label.map(|label| (label - skipped.clone().filter(|&place| place < label).count().min(label), Role::Label)),
        ),
        skipped.map(|place| (place - usize::from(label.is_some_and(|label| label < place)), Role::Extra)).collect(),
    ];
    if matches!((&layouts[1][..], &layouts[2][..]), ([(label, _)], [(other, _)]) if label != other) {
        layouts.swap(1, 2);
    }
    let fits = |others: &Vec<_>| [others.len(), others.len() + trailing].map(Some).contains(&spare);
    let Some(mut others) = layouts.into_iter().chain([Vec::new()]).find(fits) else {
        return vec![Role::Undecided; sheet.width];
    };
    others.sort_by_key(|&(place, _)| place);
    let mut roles: Vec<Role> = (0..schema.columns.len()).map(role_of).collect();
    others.into_iter().for_each(|(place, role)| roles.insert(place.min(roles.len()), role));
    roles.resize(sheet.width, Role::Ignored);
    roles
}

/// The words that the model has for each column: its categories, its classes, or none.
pub(super) fn words_of_model<'a>(sheet: &Sheet, scan: &Scan, schema: &'a Schema) -> Vec<Option<&'a [String]>> {
    let named: Option<HashMap<_, _>> = schema.names.as_ref().map(|names| names.iter().zip(&schema.columns).collect());
    let mut in_order = schema.columns.iter();
    let words = |(column, role): (usize, Role)| match (role, sheet.names.as_ref().zip(named.as_ref())) {
        (Role::Label, _) => Some(&schema.classes[..]).filter(|classes| !classes.is_empty() && schema.target.is_none()),
        (Role::ModelCategorical, Some((names, named))) => named[&names[column]].words(),
        (Role::ModelCategorical | Role::Numeric, None) => in_order.next()?.words(),
        _ => None,
    };
    of_model(sheet, scan, schema).into_iter().enumerate().map(words).collect()
}

/// Finds the label by its usual name or, without a header, as the first column beside a square image.
fn usual_label(sheet: &Sheet, scan: &Scan, roles: &[Role]) -> Option<usize> {
    if roles.contains(&Role::Label) {
        return None;
    }
    let free = |&column: &usize| matches!(roles[column], Role::Undecided | Role::Extra);
    if let Some(names) = &sheet.names {
        return LABEL_NAMES
            .iter()
            .find_map(|usual| names.iter().position(|name| name.eq_ignore_ascii_case(usual)).filter(free));
    }
    let pixels = sheet.width - 1;
    let survey = scan.numbers.survey();
    let is_image = pixels >= 100
        && pixels.isqrt().pow(2) == pixels
        && survey.whole
        && survey.largest.is_some_and(|largest| (128.0..=255.0).contains(&largest));
    Some(0).filter(free).filter(|_| is_image)
}

/// Whether a column of numbers only numbers the rows.
pub(super) fn is_row_number(sheet: &Sheet, scan: &Scan, column: usize) -> bool {
    let profile = &scan.profiles[column];
    let rows = scan.numbers.rows();
    // pandas saves an index that has no name with none, or in a typed file under this one.
    let is_index = sheet
        .names
        .as_ref()
        .is_some_and(|names| column == 0 && names[0].is_empty() || names[column].starts_with("__index_level_"));
    let named = is_index
        || sheet.names.as_ref().is_some_and(|names| {
            let name = names[column].to_lowercase();
            ROW_NAMES.contains(&&*name)
                || column == 0 && FIRST_ROW_NAMES.contains(&&*name)
                || column == 0 && (names[0].ends_with("Id") || names[0].ends_with("ID") || name.ends_with("_id"))
        });
    // A row's number may happen to be a declared mark, such as 99.
    let gaps = profile.missing - if 2 * profile.declared < rows { profile.declared } else { 0 };
    if gaps + profile.words + profile.undecided > 0 || !named && (column > 0 || rows < 5) {
        return false;
    }
    let values = || (0..rows).map(|row| scan.numbers.row(row)[column]);
    let counts_from =
        |first: usize| values().zip(first..).all(|(value, count)| value == count as f32 || value.is_nan());
    let mut seen = HashSet::new();
    // Past 2²⁴, different numbers may be the same in single precision.
    let distinct =
        |value: f32| value.is_nan() || value.fract() == 0.0 && (seen.insert(value.to_bits()) || value > 16_777_216.0);
    counts_from(0) || counts_from(1) || is_index || named && values().all(distinct)
}
