      * Rates policies: an example of a `program` rule that speaks
      * copybook records. Build it with: cobc -x rate.cob
      *
      *   program:
      *     run: [./rate]
      *     copybook: {path: rate.cpy, encoding: ascii}
       IDENTIFICATION DIVISION.
       PROGRAM-ID. RATE.

       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT QUESTIONS ASSIGN TO "/dev/stdin"
               ORGANIZATION IS SEQUENTIAL.
           SELECT ANSWERS ASSIGN TO "/dev/stdout"
               ORGANIZATION IS SEQUENTIAL.

       DATA DIVISION.
       FILE SECTION.
      * The copybook's 31 bytes, and the 80 of the control block.
       FD  QUESTIONS.
       01  QUESTION             PIC X(111).
       FD  ANSWERS.
       01  ANSWER               PIC X(111).

       WORKING-STORAGE SECTION.
       01  LINK-AREA.
           03  POLICY.
           COPY "rate.cpy".
           03  DAYEND-VERDICT   PIC X.
               88  DROP-IT      VALUE "D".
               88  REJECT-IT    VALUE "R".
           03  DAYEND-REASON    PIC X(70).
           03  DAYEND-SEQUENCE  PIC 9(9).
       01  CLASS-RATE           PIC V9(5).

       PROCEDURE DIVISION.
           OPEN INPUT QUESTIONS OUTPUT ANSWERS
           PERFORM FOREVER
               READ QUESTIONS INTO LINK-AREA
                   AT END EXIT PERFORM
               END-READ
               PERFORM RATE-POLICY
               WRITE ANSWER FROM LINK-AREA
           END-PERFORM
           CLOSE QUESTIONS ANSWERS
           STOP RUN.

      * An existing routine would be called here, USING POLICY.
       RATE-POLICY.
           EVALUATE RISK-CLASS
               WHEN "A" MOVE .00125 TO CLASS-RATE
               WHEN "B" MOVE .00340 TO CLASS-RATE
               WHEN "X"
                   SET DROP-IT TO TRUE
                   EXIT PARAGRAPH
               WHEN OTHER
                   SET REJECT-IT TO TRUE
                   MOVE "no rate for this risk class" TO DAYEND-REASON
                   EXIT PARAGRAPH
           END-EVALUATE
           COMPUTE PREMIUM ROUNDED =
               SUM-INSURED * CLASS-RATE + ADJUSTMENT.
