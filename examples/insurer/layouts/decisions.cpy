      * Our answer to the clearing house.
       01  DECISION-DETAIL.
           05  REC-TYPE            PIC X.
           05  CLAIM-ID            PIC 9(9)       COMP-3.
           05  DECISION            PIC X(6).
           05  PAYABLE             PIC S9(7)V99   COMP-3.
           05  FILLER              PIC X(13).
       01  DECISION-TRAILER.
           05  REC-TYPE            PIC X.
           05  RECORD-COUNT        PIC 9(9).
           05  TOTAL-PAYABLE       PIC S9(13)V99  COMP-3.
           05  FILLER              PIC X(12).
