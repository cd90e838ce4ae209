// What the page uses of the two libraries that the build puts under vendor/.
declare const marked: { Marked: new (options: object) => { parse(text: string): string } };
declare const DOMPurify: { sanitize(html: string, options: object): DocumentFragment };
