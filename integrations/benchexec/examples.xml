<?xml version="1.0"?>
<benchmark tool="integrations.benchexec.tribunal">
  <option name="--timeout">60</option>
  <rundefinition name="portfolio"/>
  <tasks name="imp">
    <include>../../examples/imp/*.imp</include>
  </tasks>
  <columns>
    <column title="verdicts">verdicts</column>
    <column title="backend">backend</column>
    <column title="evidence">evidence</column>
  </columns>
</benchmark>
