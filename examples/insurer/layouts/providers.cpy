      * The providers under contract, and the share that each is paid.
       01  PROVIDER-DETAIL.
           05  REC-TYPE            PIC X.
           05  PROVIDER-ID         PIC X(6).
           05  PROVIDER-NAME       PIC X(30).
           05  RATE                PIC 9V999      COMP-3.
       01  PROVIDER-TRAILER.
           05  REC-TYPE            PIC X.
           05  RECORD-COUNT        PIC 9(9).
           05  FILLER              PIC X(30).
