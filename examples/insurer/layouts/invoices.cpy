      * Invoices from care providers, as the clearing house sends them.
       01  INVOICE-HEADER.
           05  REC-TYPE            PIC X.
           05  FILE-DATE           PIC 9(8).
           05  FILLER              PIC X(51).
       01  INVOICE-DETAIL.
           05  REC-TYPE            PIC X.
           05  CLAIM-ID            PIC 9(9)       COMP-3.
           05  PROVIDER-ID         PIC X(6).
           05  MEMBER-NAME         PIC X(24).
           05  SERVED-ON           PIC 9(8)       COMP-3.
           05  AMOUNT              PIC S9(7)V99   COMP-3.
           05  CLAIM-STATUS        PIC X(4).
           05  FILLER              PIC X(10).
       01  INVOICE-TRAILER.
           05  REC-TYPE            PIC X.
           05  RECORD-COUNT        PIC 9(9).
           05  TOTAL-AMOUNT        PIC S9(13)V99  COMP-3.
           05  FILLER              PIC X(42).
