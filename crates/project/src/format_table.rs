//! The one list of file formats. A line here gives a format its key wherever a definition can name one, and a
//! [`Format`](crate::formats::Format), whose matches then ask for its code.

/// A line has the key, its extensions, its options for reading and for writing, and those for a message's body with
/// their media type. What a format cannot do is left empty.
///
/// Given `read`, `write` or `message` and a struct, it adds those keys to the struct.
macro_rules! formats {
    ($($request:tt)*) => {
        $crate::format_table::expand! { [$($request)*]
            /// Separated values.
            csv: Csv ["csv", "tsv", "tab", "psv", "txt"]
                read(dayend_format::csv::ReadOptions) write(dayend_format::csv::WriteOptions)
                message(dayend_format::csv::WriteOptions, "text/csv");
            /// JSON Lines.
            jsonl: Jsonl ["jsonl", "ndjson"]
                read(dayend_format::jsonl::ReadOptions) write(dayend_format::jsonl::WriteOptions)
                message(dayend_format::jsonl::WriteOptions, "application/json");
            /// One JSON document.
            json: Json ["json"]
                read(dayend_format::json::ReadOptions) write(dayend_format::json::WriteOptions)
                message(dayend_format::json::WriteOptions, "application/json");
            /// Fixed-width text.
            fixed: Fixed []
                read(dayend_format::fixed::ReadOptions) write(dayend_format::fixed::WriteOptions)
                message(dayend_format::fixed::WriteOptions, "text/plain");
            /// An XML document.
            xml: Xml ["xml"]
                read(dayend_format::xml::ReadOptions) write(dayend_format::xml::WriteOptions)
                message(dayend_format::xml::WriteOptions, "application/xml");
            /// A mainframe file, by its COBOL copybook.
            copybook: Copybook []
                read(dayend_copybook::ReadOptions) write(dayend_copybook::WriteOptions)
                message(dayend_copybook::WriteOptions, "application/octet-stream");
            /// An Excel workbook.
            xlsx: Xlsx ["xlsx", "xlsm"] read(dayend_xlsx::ReadOptions) write(dayend_xlsx::WriteOptions) message();
            /// A Parquet file.
            parquet: Parquet ["parquet"]
                read(dayend_parquet::ReadOptions) write(dayend_parquet::WriteOptions) message();
            /// A printed report, from a template.
            report: Report [] read() write(dayend_report::WriteOptions) message();
        }
    };
}

macro_rules! expand {
    // First the lines are sorted into a list for each use.
    ([$($request:tt)*] $(
        #[doc = $doc:tt] $key:ident: $format:ident $extensions:tt
        read($($read:ty)?) write($($write:ty)?) message($($body:ty, $media:tt)?);
    )*) => {
        $crate::format_table::expand! { @[$($request)*]
            [$($key $format $extensions)*]
            [$($($doc $key $format $read,)?)*]
            [$($($doc $key $format $write,)?)*]
            [$($($doc $key $format $body,)?)*]
            [$($($key $media)?)*]
        }
    };
    (@[read $($item:tt)*] $all:tt $read:tt $write:tt $message:tt $media:tt) => {
        $crate::format_table::expand! { @keys $read $($item)* }
    };
    (@[write $($item:tt)*] $all:tt $read:tt $write:tt $message:tt $media:tt) => {
        $crate::format_table::expand! { @keys $write $($item)* }
    };
    (@[message $($item:tt)*] $all:tt $read:tt $write:tt $message:tt $media:tt) => {
        $crate::format_table::expand! { @keys $message $($item)* }
    };
    (
        @keys [$($doc:tt $key:ident $format:ident $options:ty,)*]
        $(#[$($meta:tt)*])* pub struct $name:ident { $($own:tt)* }
    ) => {
        $(#[$($meta)*])*
        pub struct $name {
            $($own)*
            $(#[doc = $doc] pub $key: Option<$options>,)*
        }
    };
    (@given $name:ident [$($doc:tt $key:ident $format:ident $options:ty,)*]) => {
        impl $name {
            /// Those whose keys it has.
            fn formats(&self) -> Vec<Format> {
                [$(self.$key.as_ref().map(|_| Format::$format)),*].into_iter().flatten().collect()
            }
        }
    };
    (@copy $to:ident $from:ident [$($doc:tt $key:ident $format:ident $options:ty,)*]) => {
        impl $to {
            pub(crate) fn with_formats_of(self, other: &$from) -> $to {
                $to { $($key: other.$key.clone(),)* ..self }
            }
        }
    };
    (
        @[code] [$($key:ident $format:ident $extensions:tt)*] $read:tt $write:tt $message:tt
        [$($sent:ident $media:tt)*]
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Format {
            $($format),*
        }

        impl Format {
            const EXTENSIONS: &[(Format, &[&str])] = &[$((Format::$format, &$extensions)),*];

            fn key(self) -> &'static str {
                match self {
                    $(Format::$format => stringify!($key)),*
                }
            }
        }

        impl Destination {
            /// Of the format that it names.
            pub fn media_type(&self) -> Option<&'static str> {
                [$(self.$sent.as_ref().map(|_| $media)),*].into_iter().flatten().next()
            }
        }

        $crate::format_table::expand! { @given Read $read }
        $crate::format_table::expand! { @given Write $write }
        $crate::format_table::expand! { @copy Read Lookup $read }
        $crate::format_table::expand! { @copy Lookup Read $read }
        $crate::format_table::expand! { @copy Write Destination $message }
    };
}

pub(crate) use {expand, formats};
