<pnml><lpo><event id="1" name="réserver"/><event id="2"><name><value>pay</value></name></event><lpoArc source="1" target="2"/></lpo></pnml>
