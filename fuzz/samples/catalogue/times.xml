<testsuite>
<testcase name="book" time="0.5"/>
<testcase name="pay" time="1234.5"/>
</testsuite>
