import { render } from 'preact';
import { takeToken } from './api.js';
import { App } from './app.js';

takeToken();
// An address with a new token, pasted into this tab, does not load the page again.
addEventListener('hashchange', takeToken);
render(<App />, document.body);
