description: A change is sent under the id that the new system gave the employer
route: employers
input:
  text: |
    <employer change="update">
      <employer_id>7</employer_id><name>Acme</name><province>BC</province><site>Victoria</site>
    </employer>
xrefs:
  employers: {7: C-1001}
expect:
  records:
    - $to: soap UpdateEmployer
      $key: 7
      $body: |-
        <?xml version="1.0" encoding="UTF-8"?>
        <UpdateEmployer xmlns="urn:cms"><id>C-1001</id><name>Acme</name><province>BC</province></UpdateEmployer>
