      * What the rating routine is given, and gives back.
           05  POLICY-ID        PIC X(10).
           05  RISK-CLASS       PIC X.
           05  SUM-INSURED      PIC S9(11)V99 COMP-3.
           05  ADJUSTMENT       PIC S9(5)V99.
           05  PREMIUM          PIC S9(9)V99 COMP-3.
